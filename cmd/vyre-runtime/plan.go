package main

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/vyre-runtime/vyre/engine/frontier"
	"github.com/vyre-runtime/vyre/internal/diag"
)

const maxRequestBytes = 64 << 20

func newPlanCommand() *cobra.Command {
	var maxEntries uint32
	var stats bool
	command := &cobra.Command{
		Use:   "plan [FILE]",
		Short: "Plan waves of frontier work",
		Long:  "Read one JSON request a line from FILE or standard input, and print one plan a line.",
		Example: `  vyre-runtime plan requests.jsonl
  vyre-runtime plan --stats < requests.jsonl`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(command *cobra.Command, operands []string) error {
			return readLines(command, operands, "requests", func(in io.Reader, name string) error {
				planner, out := frontier.NewPlanner(int(maxEntries)), json.NewEncoder(command.OutOrStdout())
				if err := writePlans(out, planner, in, name); err != nil || !stats {
					return err
				}
				return out.Encode(planner.Stats())
			})
		},
	}
	command.Flags().Uint32Var(&maxEntries, "max-entries", frontier.DefaultEntries, "how many choices the cache keeps")
	command.Flags().BoolVar(&stats, "stats", false, "print the cache's counters as a last line")
	return command
}

func writePlans(out *json.Encoder, planner *frontier.Planner, in io.Reader, name string) error {
	lines, number := bufio.NewScanner(in), 0
	lines.Buffer(nil, maxRequestBytes)
	var scratch frontier.Scratch
	for lines.Scan() {
		if number++; len(bytes.TrimSpace(lines.Bytes())) == 0 {
			continue
		}
		request, bad := parseRequest(lines.Bytes())
		if bad != nil {
			bad.File, bad.Line = name, number
			return bad
		}
		plan, err := planner.PlanWith(&scratch, request)
		if refusal := new(frontier.Error); errors.As(err, &refusal) {
			err = out.Encode(map[string]string{"error": string(refusal.Reason), "message": refusal.Error()})
		} else {
			err = out.Encode(plan)
		}
		if err != nil {
			return err
		}
	}
	if err := lines.Err(); err != nil {
		return diag.At(name, number+1, "the line cannot be read: "+err.Error(), fmt.Sprintf("give a text file with lines of at most %d MiB", maxRequestBytes>>20))
	}
	return nil
}

func parseRequest(line []byte) (*frontier.Request, *diag.Error) {
	const fix = "write one JSON request on each line, as docs/planner.md describes"
	var request frontier.Request
	decoder := json.NewDecoder(bytes.NewReader(line))
	decoder.DisallowUnknownFields()
	var bad *diag.Error
	var mistyped *json.UnmarshalTypeError
	switch err := decoder.Decode(&request); {
	case errors.As(err, &bad):
		return nil, bad
	case errors.As(err, &mistyped):
		return nil, diag.New(fmt.Sprintf("%q cannot be the %.60s given", mistyped.Field, mistyped.Value), fix)
	case err != nil:
		return nil, diag.New("this is not a request: "+strings.TrimPrefix(err.Error(), "json: "), fix)
	case len(bytes.TrimSpace(line[decoder.InputOffset():])) > 0:
		return nil, diag.New("something follows the request", fix)
	case request.AnalysisKind == "":
		return nil, diag.New(`the request has no "analysis_kind"`, fix)
	}
	return &request, nil
}
