package textfile

import (
	"bufio"
	"encoding/binary"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/vyre-runtime/vyre/internal/testenv"
)

func TestEveryWayOfSavingReadsAlike(t *testing.T) {
	const want = "one 🙂\n\ntwo\n\n\nthree"
	for _, ending := range []string{"\n", "\r\n", "\r"} {
		for _, start := range []string{"", mark} {
			narrow := start + strings.ReplaceAll(want, "\n", ending)
			if got := Clean(narrow); got != want {
				t.Errorf("Clean(%q) = %q", narrow, got)
			}
			for _, saved := range []string{narrow, testenv.UTF16(binary.LittleEndian, narrow), testenv.UTF16(binary.BigEndian, narrow)} {
				if IsUTF16(saved) != (saved != narrow) {
					t.Errorf("IsUTF16(%q) is wrong", saved)
				}
				for _, from := range []io.Reader{strings.NewReader(saved), iotest.OneByteReader(strings.NewReader(saved))} {
					if err := iotest.TestReader(NewReader(from), []byte(want)); err != nil {
						t.Errorf("%q: %v", saved, err)
					}
				}
			}
		}
	}
}

func TestAShortFirstLineIsNotHeldBack(t *testing.T) {
	from, to := io.Pipe()
	defer to.Close()
	go to.Write([]byte("a\n")) //nolint:errcheck // the line is checked as it arrives
	if line, err := bufio.NewReader(NewReader(from)).ReadString('\n'); line != "a\n" {
		t.Errorf("%q, %v", line, err)
	}
}
