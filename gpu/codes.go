package gpu

import (
	"regexp"
	"slices"
	"strings"
	"sync"
)

// codeFormat is one way in which an API's error codes appear in text.
type codeFormat struct {
	// hint is a substring of every match. Looking for it first is far quicker than running the pattern.
	hint string
	// pattern matches text in lower case. Its first group is the code.
	pattern string
	// The codes of each class, as they are written.
	lost, kernelFault, outOfMemory []string
}

// separator matches what lies between a word and its code, as in "error: 2" and "error (code #2)".
const separator = `(?:[ :=#(\[]|code|number)*`

// The codes of cuda.h. The CUDA runtime has used the same numbers since CUDA 10.1.
var (
	cudaLost  = []string{"214", "220", "226", "709", "806", "807", "810", "911", "916", "999"}
	cudaFault = []string{"700", "702", "710", "714", "715", "716", "717", "718", "719", "721"}
)

var codeFormats = []codeFormat{
	{ // NVIDIA's Xid catalogue says which codes are an application's fault, and which call for a reset.
		hint:        "xid",
		pattern:     `(?:\b|_)xid(?:[ _]?(?:critical[ _]?)?errors?)? *(?:\([^)]{0,40}\))?` + separator + `(\d+)\b`,
		kernelFault: []string{"13", "31", "43", "69"},
		lost: []string{
			"8", "32", "38", "44", "46", "48", "61", "62", "64", "74", "79", "94", "95",
			"109", "110", "119", "120", "136", "140", "143", "151", "154", "155", "156", "158",
		},
	},
	{ // "CUDA error 700" and "CUresult: 2"
		hint:        "cu",
		pattern:     `(?:cuda[ _]?(?:runtime |driver |api )*(?:api)?(?:error(?:_t)?|failure|status)|curesult)` + separator + `(\d+)\b`,
		lost:        cudaLost,
		kernelFault: cudaFault,
		outOfMemory: []string{"2"},
	},
	{ // "cuLaunchKernel returned 719"
		hint:        "cu",
		pattern:     `\bcu(?:da|ctx|mem|stream|launch|event).{0,80}?\b(?:error|code|status|returned|failed with)` + separator + `(\d+)\b`,
		lost:        cudaLost,
		kernelFault: cudaFault,
	},
	{ // A failed check of glog: "error == cudaSuccess (700 vs. 0)"
		hint:        "cudasuccess",
		pattern:     `cudasuccess \((\d+) vs`,
		lost:        cudaLost,
		kernelFault: cudaFault,
		outOfMemory: []string{"2"},
	},
	{ // CUDA's code 999, in words
		hint:    "unknown error",
		pattern: `\bcu(?:da|ctx|init|stream).{0,80}?\b(unknown) error\b`,
		lost:    []string{"unknown"},
	},
	{ // What a failed assert() in a kernel prints
		hint:        "assertion",
		pattern:     `block: \[\d+, ?\d+, ?\d+\], thread: \[\d+, ?\d+, ?\d+\],? (assertion)`,
		kernelFault: []string{"assertion"},
	},
	{ // NVML
		hint:        "nvml",
		pattern:     `nvml[ _]?(?:error|return(?:_t)?)` + separator + `(\d+)\b`,
		lost:        []string{"15", "16"},
		outOfMemory: []string{"20"},
	},
	{ // Vulkan, whose codes are negative
		hint:        "-",
		pattern:     `(?:vkresult|vulkan error|\bvk(?:queue|wait|device|allocate|create|get)\w+[^-\n]{0,40}?)` + separator + `(-\d+)\b`,
		lost:        []string{"-4"},
		outOfMemory: []string{"-1", "-2"},
	},
	{ // The HRESULTs of DXGI and Direct3D 9, in hexadecimal and as signed and unsigned decimals
		pattern: `(?:\b|0x)(8[08][0-9a-f]{6}|2005270\d{3}|2289696\d{3})l?\b`,
		lost: []string{
			"887a0005", "887a0006", "887a0007", "887a0020", "88760868", "88760870", "88760874",
			"2005270523", "2005270522", "2005270521", "2005270496",
			"2289696773", "2289696774", "2289696775", "2289696800",
		},
		outOfMemory: []string{"8007000e", "8876017c"},
	},
	{ // Metal
		hint:        "mtlcommandbuffererror",
		pattern:     `mtlcommandbuffererror(?:domain)?(?: error)?` + separator + `(\d+)\b`,
		lost:        []string{"4", "11"},
		kernelFault: []string{"2", "3", "12"},
		outOfMemory: []string{"8"},
	},
	{ // Apple's kernel driver
		hint:        "ioaf code",
		pattern:     `ioaf code (\d+)\b`,
		lost:        []string{"4", "5"},
		kernelFault: []string{"2", "3", "11"},
		outOfMemory: []string{"8"},
	},
}

// patterns holds the compiled pattern of each format. They are compiled on first use, so
// that a worker starts faster.
var patterns = sync.OnceValue(func() []*regexp.Regexp {
	compiled := make([]*regexp.Regexp, len(codeFormats))
	for i, format := range codeFormats {
		compiled[i] = regexp.MustCompile(format.pattern)
	}
	return compiled
})

// classifyCodes returns the class of the first known error code in a text that is in lower case.
func classifyCodes(lower string) Class {
	for i, format := range codeFormats {
		if !strings.Contains(lower, format.hint) {
			continue
		}
		for _, match := range patterns()[i].FindAllStringSubmatch(lower, -1) {
			switch code := match[1]; {
			case slices.Contains(format.kernelFault, code):
				return KernelFault
			case slices.Contains(format.lost, code):
				return Lost
			case slices.Contains(format.outOfMemory, code):
				return OutOfMemory
			}
		}
	}
	return Other
}
