package nvrtc

import (
	"bytes"
	"io/fs"
	"testing"
	"testing/fstest"
)

func TestTheKeyCoversTheInstallation(t *testing.T) {
	seen := map[string]bool{}
	for _, installed := range []Installation{{Major: 12, Minor: 9}, {Major: 13, Minor: 9}, {Major: 13, Minor: 2}, {Major: 13, Minor: 2, Stamp: "patched"}} {
		k := storeKey(new(Request), &installed).String()
		if seen[k] {
			t.Errorf("%+v has the key of another", installed)
		}
		seen[k] = true
	}
}

func FuzzRewritingMovesNoLine(f *testing.F) {
	f.Add("#include \"a.h\"\n # include <d/b.h>\n#if __has_include(\"/x\")\n#include <cmath>\n")
	headers := fstest.MapFS{"a.h": {Data: []byte(`#include "d/b.h"`)}, "d/b.h": {Data: []byte(`#include "../a.h"`)}}
	f.Fuzz(func(t *testing.T, source string) {
		b, err := newBundle(&Input{File: "k.cu", Source: []byte(source), Headers: []fs.FS{headers}})
		if err != nil {
			return
		}
		text, _ := decodeText("k.cu", []byte(source))
		if bytes.Count(b.source.Text, []byte("\n")) != bytes.Count(text, []byte("\n")) {
			t.Errorf("%q became %q", source, b.source.Text)
		}
	})
}

func FuzzEveryLogGivesAnError(f *testing.F) {
	f.Add("/cuda/a.h(7): error #20-D: no\n  detected during instantiation of \"f\" at line 3 of vyre-source/k.cu\n")
	f.Add("__nv_name_map(2): catastrophic error: cannot open source file \"q.h\"")
	f.Fuzz(func(t *testing.T, log string) {
		if compileError(&Input{File: "k.cu"}, new(bundle), &Reply{Log: log}) == nil {
			t.Errorf("%q gave no error", log)
		}
	})
}
