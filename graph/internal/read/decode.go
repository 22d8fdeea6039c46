package read

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"io"

	"github.com/vyre-runtime/vyre/internal/diag"
	"github.com/vyre-runtime/vyre/internal/textfile"
)

const (
	bufferBytes = 64 << 10
	// maxGzipDepth allows for a gzipped file that a browser has compressed again.
	maxGzipDepth = 2
)

// otherFormats lists, by their magic numbers, the kinds of file that users pass by mistake.
var otherFormats = []struct {
	at         int
	magic, who string
	fix        string
}{
	{0, "PK\x03\x04", "a zip archive or a workbook", "unpack it, or save the sheet as CSV"},
	{0, "\xd0\xcf\x11\xe0", "a workbook", "save the sheet as CSV"},
	{4, "1AY&SY", "compressed with bzip2", "unpack it with bunzip2"},
	{0, "\xfd7zXZ\x00", "compressed with xz", "unpack it with unxz"},
	{0, "\x28\xb5\x2f\xfd", "compressed with Zstandard", "unpack it with unzstd"},
	{257, "ustar\x00", "a tar archive", "unpack it, and name the graph's file inside"},
	{257, "ustar  \x00", "a tar archive", "unpack it, and name the graph's file inside"},
	{0, "\xff\xfe\x00\x00", "UTF-32 text", "save it as UTF-8"},
	{0, "\x00\x00\xfe\xff", "UTF-32 text", "save it as UTF-8"},
	{0, "\x1f\x8b", "gzipped many times over", "unpack it with gunzip"},
	{0, "version https://git-lfs", "a Git LFS pointer", "fetch the graph itself with `git lfs pull`"},
}

// decode decompresses gzip, and converts UTF-16 to UTF-8.
func decode(input io.Reader) (io.Reader, error) {
	const headBytes = 512
	for depth := 0; ; depth++ {
		r := bufio.NewReaderSize(input, bufferBytes)
		head, err := r.Peek(headBytes)
		if err != nil && err != io.EOF { //nolint:errorlint // a reader returns io.EOF itself
			return nil, err
		}
		if depth == maxGzipDepth || !bytes.HasPrefix(head, []byte("\x1f\x8b")) {
			return decodeText(r, head)
		}
		if input, err = gzip.NewReader(r); err != nil {
			return nil, err
		}
	}
}

func decodeText(r *bufio.Reader, head []byte) (io.Reader, error) {
	for _, f := range otherFormats {
		if len(head) > f.at && bytes.HasPrefix(head[f.at:], []byte(f.magic)) {
			return nil, diag.New("the file is "+f.who, f.fix)
		}
	}
	if bytes.IndexByte(textfile.Text(head), 0) >= 0 {
		return nil, diag.New("the file is not text, or is UTF-16 with no byte-order mark", "give a graph as UTF-8 text, plain or gzipped")
	}
	return textfile.Decode(r), nil
}
