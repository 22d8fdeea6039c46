package harness

import (
	"encoding/json"
	"strings"
	"testing"
)

// CheckDoctor runs the doctor command, and requires the listed statuses, which are written as "worker=ok
// driver=failed". Every check that is not listed must pass, except nvrtc. Each of the words must appear
// in the output.
func CheckDoctor(t *testing.T, r Runner, flags, statuses string, words ...string) {
	t.Helper()
	r.T = t
	got := r.Run(append([]string{"doctor", "--json"}, strings.Fields(flags)...)...)
	var found struct {
		Healthy bool
		Checks  []struct{ Name, Device, Status, Detail, Fix string }
	}
	if err := json.Unmarshal([]byte(got.Stdout), &found); err != nil {
		t.Fatal(err, got)
	}
	seen := ""
	for _, c := range found.Checks {
		pair := strings.TrimSuffix(c.Name+"@"+c.Device, "@") + "=" + c.Status
		if c.Name == "nvrtc" && !strings.Contains(statuses, "nvrtc") {
			continue // It depends on what this machine has installed.
		}
		seen += pair + " "
		isExpected := c.Status == "ok" || strings.Contains(statuses, pair)
		hasFix := c.Fix != ""
		needsFix := c.Status == "failed" || c.Status == "warning"
		if !isExpected || hasFix != needsFix {
			t.Errorf("unexpected: %+v", c)
		}
	}
	for _, want := range append(strings.Fields(statuses), words...) {
		if !strings.Contains(seen+got.Stdout, want) {
			t.Errorf("no %q in %s", want, got.Stdout)
		}
	}
	healthy := !strings.Contains(statuses, "failed")
	if found.Healthy != healthy || (got.Exit == 0) != healthy || got.Exit > 1 {
		t.Errorf("exit %d: %s", got.Exit, got.Stdout)
	} else if !healthy {
		CheckFailure(t, got)
	}
}
