package diag

import (
	"errors"
	"fmt"
	"testing"
)

func TestSplitFindsTheFixByType(t *testing.T) {
	input := At("a.go", 3, "x is undefined", "declare it")
	for name, c := range map[string]struct {
		err          error
		problem, fix string
	}{
		"input":               {input, "a.go:3: x is undefined.", "declare it."},
		"failure":             {Failure("it broke", "fix it"), "it broke.", "fix it."},
		"wrapped twice":       {fmt.Errorf("wave 1: %w", fmt.Errorf("step 2: %w", input)), "wave 1: step 2: a.go:3: x is undefined.", "declare it."},
		"joined":              {errors.Join(input, errors.New("and more")), "a.go:3: x is undefined.\nand more", "declare it."},
		"plain":               {errors.New("open a Fix: b.txt"), "open a Fix: b.txt", ""},
		"the word in a fix":   {New("no file", `create "a Fix: b"`), "no file.", `create "a Fix: b".`},
		"the word in a cause": {New(`no file "a Fix: b"`, "create it"), `no file "a Fix: b".`, "create it."},
	} {
		if problem, fix := Split(c.err); problem != c.problem || fix != c.fix {
			t.Errorf("%s: got %q and %q, want %q and %q", name, problem, fix, c.problem, c.fix)
		}
	}
}
