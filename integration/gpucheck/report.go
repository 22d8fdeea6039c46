package main

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"text/tabwriter"
)

// report is what results.json holds.
type report struct {
	GPU string `json:"gpu"`
	// Rehearsal means that the "GPU" was the test driver, so the results say nothing about a real one.
	Rehearsal bool      `json:"rehearsal"`
	Passed    bool      `json:"passed"`
	Error     string    `json:"error,omitempty"`
	Seconds   float64   `json:"seconds"`
	Steps     []outcome `json:"steps"`
	// NotChecked names the steps that need NVRTC, on a machine without it.
	NotChecked []string `json:"not_checked,omitempty"`
}

// outcome is the result of one step on one binding.
type outcome struct {
	Name    string   `json:"name"`
	Binding string   `json:"binding"`
	Passed  bool     `json:"passed"`
	Error   string   `json:"error,omitempty"`
	Seconds float64  `json:"seconds"`
	Log     string   `json:"log"`
	Figures []figure `json:"-"`
}

// figure is a row of the benchmark command's JSON.
type figure struct {
	Measure, Unit, Status, Note string
	Ours, Ratio                 float64
}

func readFigures(file string) ([]figure, error) {
	text, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	var results struct{ Rows []figure }
	err = json.Unmarshal(text, &results)
	return results.Rows, err
}

func (o outcome) verdict() string {
	if o.Passed {
		return fmt.Sprintf("passed in %.0fs", o.Seconds)
	}
	return fmt.Sprintf("FAILED in %.0fs", o.Seconds)
}

func (r *report) failures() (count int) {
	for _, o := range r.Steps {
		if !o.Passed {
			count++
		}
	}
	return count
}

func (r *report) save(file string) error {
	text, err := json.MarshalIndent(r, "", "  ")
	if err != nil {
		return err
	}
	return os.WriteFile(file, append(text, '\n'), 0o644)
}

// print writes a row for each figure and then for each step, with a column for each binding.
func (r *report) print(to io.Writer) {
	var names []string
	cells := map[string]string{}
	add := func(name, cell string) {
		if cells[name] == "" {
			names = append(names, name)
		}
		cells[name] += "\t" + cell
	}
	for _, o := range r.Steps {
		for _, f := range o.Figures {
			if f.Ours != 0 {
				add(f.Measure, fmt.Sprintf("%.4g %s, ratio %.2f, %s", f.Ours, f.Unit, f.Ratio, f.Status))
			}
		}
	}
	for _, o := range r.Steps {
		add(o.Name, o.verdict())
	}

	table := tabwriter.NewWriter(to, 0, 0, 3, ' ', 0)
	fmt.Fprintf(table, "\n\t%s\t%s\n", bindings[0], bindings[1])
	for _, name := range names {
		fmt.Fprintln(table, name+cells[name])
	}
	_ = table.Flush() // If this fails, results.json still has the results.
	kind := "check"
	if r.Rehearsal {
		kind = "rehearsal"
	}
	fmt.Fprintf(to, "\n%s on %s: %d of %d steps passed, in %.0fs\n", kind, r.GPU, len(r.Steps)-r.failures(), len(r.Steps), r.Seconds)
	for _, name := range r.NotChecked {
		fmt.Fprintf(to, "NOT CHECKED: %s, since NVRTC was not found. To check it, set CUDA_HOME to a toolkit.\n", name)
	}
}
