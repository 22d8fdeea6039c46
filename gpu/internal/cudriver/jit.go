package cudriver

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/vyre-runtime/vyre/gpu/internal/cucode"
	"github.com/vyre-runtime/vyre/internal/diag"
)

// newestPTX maps a driver's CUDA version to the newest PTX that it compiles, by
// the release history in the PTX ISA.
var newestPTX = map[int]int{
	11000: 700, 11010: 701, 11020: 702, 11030: 703, 11040: 704, 11050: 705, 11060: 706, 11070: 707, 11080: 708,
	12000: 800, 12010: 801, 12020: 802, 12030: 803, 12040: 804, 12050: 805, 12060: 805, 12070: 806, 12080: 807, 12090: 808,
	13000: 900, 13010: 901, 13020: 902,
}

// asciiOnly replaces the bytes that the compilers of older drivers refuse even
// in a comment. Outside comments and strings no PTX has them.
func asciiOnly(text string) string {
	b := []byte(text)
	for i, c := range b {
		if c >= 0x80 {
			b[i] = '?'
		}
	}
	return string(b)
}

// logEntry matches "ptxas application ptx input, line 46; error   : what".
var logEntry = regexp.MustCompile(`^(?:ptxas\b.*?)?(?:\bline (\d+); )?\b(error|fatal|warning|info) *: (.*)$`)

const maxLogMessages = 5

// isCompileFailure reports whether a code means that the driver rejected PTX or machine code.
func isCompileFailure(code cucode.Code) bool {
	return code == cucode.InvalidPTX || code == cucode.InvalidImage || code == cucode.NoBinaryForGPU || code == cucode.UnsupportedPTXVersion
}

// explainRejection returns the error for a module that the driver rejected: see isCompileFailure.
func explainRejection(file, text string, code cucode.Code, log string, driverVersion int) *diag.Error {
	err := &diag.Error{File: file, Message: "the driver cannot compile this PTX"}
	switch code {
	case cucode.NoBinaryForGPU:
		err.Fix = "compile the kernel for this GPU's architecture or an older one (nvcc -arch)"
	case cucode.UnsupportedPTXVersion:
		err.Message = tooNew(text, driverVersion)
		err.Fix = "update the NVIDIA driver, or compile the kernel with an older toolkit"
	default:
		err.Fix = "correct the PTX, and check it with ptxas for this GPU's architecture"
	}
	var messages []string
	err.Line, messages = readLog(log)
	if len(messages) == 0 {
		messages = []string{code.Error()}
	}
	err.Message += ": " + strings.Join(messages, "; ")
	return err
}

var versionDirective = regexp.MustCompile(`(?m)^\s*\.version\s+((\d+)\.(\d+))`)

// knownPTX returns the newest PTX version that a driver is known to compile. A driver that is
// newer than the table compiles at least what the table's last entry does.
func knownPTX(driverVersion int) (newest int) {
	for release, version := range newestPTX {
		if release <= driverVersion {
			newest = max(newest, version)
		}
	}
	return newest
}

// atDriverVersion lowers the .version in a PTX text to the newest that the driver compiles.
// isNewer reports whether the text declared a newer one.
func atDriverVersion(text string, driverVersion int) (older string, isNewer bool) {
	at := versionDirective.FindStringSubmatchIndex(text)
	newest := knownPTX(driverVersion)
	if at == nil || newest == 0 {
		return text, false
	}
	major, _ := strconv.Atoi(text[at[4]:at[5]])
	minor, _ := strconv.Atoi(text[at[6]:at[7]])
	if major*100+minor <= newest {
		return text, false
	}
	return fmt.Sprintf("%s%d.%d%s", text[:at[2]], newest/100, newest%100, text[at[3]:]), true
}

func tooNew(text string, driverVersion int) string {
	what, most := "this PTX", ""
	if version := versionDirective.FindStringSubmatch(text); version != nil {
		what = "PTX version " + version[1]
	}
	if newest := knownPTX(driverVersion); newest != 0 {
		most = fmt.Sprintf(", and it does not compile as that driver's version %d.%d", newest/100, newest%100)
	}
	return fmt.Sprintf("%s is newer than the driver, which is for CUDA %d.%d%s", what, driverVersion/1000, driverVersion%1000/10, most)
}

// readLog returns the errors in the compiler's log, and the line of the first.
func readLog(log string) (line int, messages []string) {
	for text := range strings.Lines(log) {
		text = strings.TrimSpace(text)
		if entry := logEntry.FindStringSubmatch(text); entry != nil {
			number := entry[1]
			severity := entry[2]
			what := entry[3]
			if severity == "warning" || severity == "info" || strings.HasPrefix(what, "Ptx assembly aborted") {
				continue
			}
			text = what
			if len(messages) == 0 {
				line, _ = strconv.Atoi(number)
			} else if number != "" {
				text = "line " + number + ": " + what
			}
		}
		if text == "" {
			continue
		}
		if len(messages) == maxLogMessages {
			return line, append(messages, "and more")
		}
		messages = append(messages, text)
	}
	return line, messages
}
