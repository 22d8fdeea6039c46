package nvrtc

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"github.com/vyre-runtime/vyre/internal/diag"
)

var (
	// errorLine matches an error of NVRTC's log. Its groups are the file, the line and the message.
	errorLine = regexp.MustCompile(`(?m)^(\S.*?)\((\d+)\): (?:catastrophic |internal )?error(?: #[\w-]+)?: (.*)$`)
	// instantiatedAt matches the places that led to an error in a template.
	instantiatedAt = regexp.MustCompile(`at line (\d+) of (.+?)\s*(?:\n|$)`)
	missingHeader  = regexp.MustCompile(`^(?:cannot|could not) open source file "(.*?)"`)
	// bundlePrefix matches what a bundle puts before the names of its files.
	bundlePrefix = regexp.MustCompile(regexp.QuoteMeta(sourcePrefix) + "|" + headerPrefix + `\d+/`)
)

// nameMap is the file name that NVRTC's log gives for an error about a kernel name that it cannot find.
const nameMap = "__nv_name_map"

// logError is one error in NVRTC's log.
type logError struct {
	file    string
	line    int
	message string
	// context is the log's text between this error and the next.
	context string
}

func parseLog(log string) (all []logError) {
	matches := errorLine.FindAllStringSubmatchIndex(log, -1)
	for i, m := range matches {
		end := len(log)
		if i+1 < len(matches) {
			end = matches[i+1][0]
		}
		line, _ := strconv.Atoi(log[m[4]:m[5]]) // Too many digits give the largest int.
		all = append(all, logError{
			file:    log[m[2]:m[3]],
			line:    line,
			message: strings.TrimSpace(log[m[6]:m[7]]),
			context: log[m[1]:end],
		})
	}
	return all
}

// findMissingHeader returns the header that a log says is missing, and the file that includes it.
func findMissingHeader(log string) (header, includer string) {
	for _, c := range parseLog(log) {
		if parts := missingHeader.FindStringSubmatch(c.message); parts != nil {
			return parts[1], c.file
		}
	}
	return "", ""
}

// compileError returns the first error of a failed compile. Its cause has the whole log.
func compileError(in *Input, b *bundle, reply *Reply) error {
	log := bundlePrefix.ReplaceAllString(strings.TrimSpace(reply.Log), "")
	all := parseLog(reply.Log)
	if len(all) == 0 {
		message := fmt.Sprintf("NVRTC failed with %s: %.400s", reply.Failure, strings.Join(strings.Fields(log), " "))
		if reply.Failure == "NVRTC_ERROR_COMPILATION" || reply.Failure == "NVRTC_ERROR_INVALID_OPTION" {
			return &diag.Error{File: in.File, Message: message, Fix: "correct the source or the options", Err: errors.New(log)}
		}
		return &Error{message, "check that the machine has memory to spare, and that libnvrtc-builtins is beside " + reply.Installation.Library}
	}
	first := all[0]
	problem := &diag.Error{
		File:    b.fileName(in, first.file),
		Line:    first.line,
		Message: bundlePrefix.ReplaceAllString(first.message, ""),
		Fix:     adviceFor(first.message, &reply.Installation),
		Err:     errors.New(log),
	}
	if first.file == nameMap {
		problem.File, problem.Line = in.File, 0
		problem.Message = "NVRTC cannot find the kernel that is named: " + problem.Message
		problem.Fix = `name a __global__ function as C++ would, with its namespace and its template arguments, as in "reduce<float, 256>"`
		return problem
	}
	// An error inside one of the toolkit's templates is reported at the line where the caller's code uses
	// the template.
	for _, use := range instantiatedAt.FindAllStringSubmatch(first.context, -1) {
		if !bundlePrefix.MatchString(first.file) && bundlePrefix.MatchString(use[2]) {
			problem.Message += fmt.Sprintf(" (in %s:%d)", first.file, first.line)
			problem.File = b.fileName(in, use[2])
			problem.Line, _ = strconv.Atoi(use[1])
			break
		}
	}
	if len(all) > 1 {
		problem.Message += fmt.Sprintf(" (the first of %d errors)", len(all))
	}
	return problem
}

func adviceFor(message string, installed *Installation) string {
	switch {
	case missingHeader.MatchString(message):
		toolkit := "no toolkit's headers were found, so for one of CUDA's install them (conda-forge's cuda-cudart-dev, cuda-crt and cuda-cccl) and set CUDA_HOME"
		if len(installed.Folders) > 0 {
			toolkit = "CUDA's are taken from " + installed.Folders[0]
		}
		return "give your own headers with vyre.Headers or a job's include, and put those of host code under #ifndef __CUDACC_RTC__; " + toolkit
	case strings.Contains(message, "host function"), strings.Contains(message, "kernel launch"):
		return "NVRTC compiles only device code, so put host code under #ifndef __CUDACC_RTC__"
	}
	return "correct the source"
}

// fileName returns the name by which the caller knows one of NVRTC's files.
func (b *bundle) fileName(in *Input, name string) string {
	at, isHeader := b.locations[name]
	switch {
	case name == b.source.Name:
		return in.File
	case !isHeader:
		return name
	case at.root > 0 || len(in.Headers) == 0 || path.IsAbs(at.path):
		return at.path
	}
	relative, err := filepath.Rel(cmp.Or(b.folder, "."), at.path)
	if err != nil {
		return at.path
	}
	return filepath.Join(filepath.Dir(in.File), relative)
}
