package engine

import (
	"encoding/binary"
	"encoding/hex"

	"github.com/zeebo/blake3"
)

// Fingerprint is the BLAKE3 hash of a program's canonical form. Programs with
// one fingerprint behave alike, down to the line that each trap reports. The
// names of their files and parameters can differ.
type Fingerprint [32]byte

// String returns the fingerprint's 64 hex digits.
func (f Fingerprint) String() string { return hex.EncodeToString(f[:]) }

// vsa returns the fingerprint as eight little-endian words. Their [vsaHash] is the key of a [Validator]'s
// second cache.
func (f Fingerprint) vsa() (words [8]uint32) {
	for i := range words {
		words[i] = binary.LittleEndian.Uint32(f[4*i:])
	}
	return words
}

// vsaHash is BLAKE3 over the number of words, in 64 bits, and then the words,
// all little-endian.
func vsaHash(words []uint32) [32]byte {
	form := binary.LittleEndian.AppendUint64(make([]byte, 0, 64), uint64(len(words)))
	for _, word := range words {
		form = binary.LittleEndian.AppendUint32(form, word)
	}
	return blake3.Sum256(form)
}
