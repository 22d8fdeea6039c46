package testenv

import (
	"encoding/binary"
	"unicode/utf16"
)

// UTF16 encodes a text in UTF-16, as some Windows programs save it. It adds no byte-order mark.
func UTF16(order binary.AppendByteOrder, text string) string {
	var saved []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		saved = order.AppendUint16(saved, unit)
	}
	return string(saved)
}
