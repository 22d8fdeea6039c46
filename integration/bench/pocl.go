package main

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"
)

const poclRoot = "VYRE_TEST_POCL_ROOT"

// poclEnv makes OpenCL's loader find PoCL.
func poclEnv(more ...string) []string {
	return append(more, "OCL_ICD_VENDORS="+filepath.Join(os.Getenv(poclRoot), "etc", "OpenCL", "vendors"))
}

// poclSetting is one way of running a kernel on PoCL.
type poclSetting struct {
	block  size2D
	method string // how PoCL turns a work-group into loops
	pinned int    // 1 if each thread stays on its core, or else 0
	// rolled lets PoCL decide whether to unroll the short loops of a kernel that was translated from CUDA.
	// Otherwise a pragma tells it to.
	rolled bool
	cold   bool // whether the kernel cache is off
}

func (s poclSetting) String() string {
	return fmt.Sprintf("%dx%d %s%s%s", s.block[0], s.block[1], s.method, strings.Repeat(" pinned", s.pinned), map[bool]string{true: " rolled"}[s.rolled])
}

// poclJob is a workload laid out for testdata/pocl_host.c.
type poclJob struct {
	*session
	workload
	host string
	args []string
}

func (s *session) onPoCL(w workload) poclJob {
	j := poclJob{session: s, workload: w, host: s.buildC("pocl_host.c", poclRoot, "OpenCL")}
	dir := s.tempDir()
	for _, bits := range w.scalars {
		j.args = append(j.args, fmt.Sprint(bits))
	}
	for i, data := range w.buffers {
		path := filepath.Join(dir, fmt.Sprint("buffer", i))
		check(os.WriteFile(path, data, 0o600))
		j.args = append(j.args, "@"+path)
	}
	return j
}

// run launches the kernel once and checks the result, and then launches it runs more times. It returns the
// fastest of those later launches, and the time from the source to the first result.
func (j poclJob) run(s poclSetting, runs int) (fastest, first time.Duration) {
	// PoCL's builds are most of a full run's time, so its cache outlives the command.
	cache, err := os.UserCacheDir()
	if err != nil || s.cold {
		cache = j.tempDir()
	}
	env := poclEnv("POCL_CACHE_DIR="+filepath.Join(cache, "vyre", "bench-pocl", s.method),
		"POCL_WORK_GROUP_METHOD="+s.method, fmt.Sprint("POCL_AFFINITY=", s.pinned))
	if s.cold {
		env = append(env, "POCL_KERNEL_CACHE=0")
	}
	grid := j.grid(s.block)
	args := append([]string{j.openCL(s.rolled)}, strings.Fields(fmt.Sprintln(j.workload.name, runs, grid[0]*s.block[0], grid[1]*s.block[1], s.block[0], s.block[1]))...)
	must(fmt.Sscan(j.output(env, j.host, append(args, j.args...)...), &fastest, &first))
	j.verify(fmt.Sprint("PoCL with ", s), must(os.ReadFile(j.args[len(j.args)-1][1:]+".out")))
	return fastest, first
}

// tune searches for PoCL's best setting. It tries each work-group shape with each method, then the best
// shape with its loops left rolled, and then the best setting pinned. It returns a contender, and a function
// that gives the best setting so far. The contender alternates between the two best settings, in case noise
// decided their order.
func (j poclJob) tune() (_ contender, best func() poclSetting) {
	records := map[poclSetting]time.Duration{}
	try := func(s poclSetting, runs int) {
		took, _ := j.run(s, runs)
		records[s] = min(took, cmp.Or(records[s], maxDuration))
	}
	ranked := func() []poclSetting {
		return slices.SortedFunc(maps.Keys(records), func(a, b poclSetting) int { return cmp.Compare(records[a], records[b]) })
	}
	best = func() poclSetting { return ranked()[0] }
	if j.quick {
		try(poclSetting{block: j.block, method: "loopvec"}, 1)
	} else {
		for _, block := range j.poclBlocks {
			try(poclSetting{block: block, method: "loopvec"}, 3)
			try(poclSetting{block: block, method: "cbs"}, 3)
		}
		block := best().block
		if !j.sources.hasOpenCL {
			try(poclSetting{block: block, method: "loopvec", rolled: true}, 3)
			try(poclSetting{block: block, method: "cbs", rolled: true}, 3)
		}
		pinned := best()
		pinned.pinned = 1
		try(pinned, 3)
	}
	round := 0
	return func() time.Duration {
		s := ranked()[round%min(2, len(records))]
		round++
		try(s, max(3, int(turnLength/records[s])))
		return records[best()]
	}, best
}

// openCL returns the path of the workload's source in OpenCL.
func (j poclJob) openCL(rolled bool) string {
	name := j.sources.name
	if j.sources.hasOpenCL {
		return j.file(name + ".cl")
	}
	file := fmt.Sprint(name, "_", rolled, ".cl")
	return once(j.session, file, func() string {
		text := openCLFrom(string(must(testdata.ReadFile("testdata/" + name + ".cu"))))
		if !rolled {
			text = shortLoop.ReplaceAllString(text, "$1 _Pragma(\"unroll\") $2")
		}
		path := filepath.Join(j.sharedDir, file)
		check(os.WriteFile(path, []byte(text), 0o600))
		return path
	})
}

var (
	pointerParameter = regexp.MustCompile(`([(,] ?)((?:const )?(?:unsigned )?\w+) \*(\w+)`)
	// shortLoop matches a loop with a constant bound, unless it has a pragma already.
	shortLoop   = regexp.MustCompile(`([;{)]\n *)(for \([^;]*; \w+ <=? (?:\d+|BLOCK);)`)
	cudaPhrases = strings.NewReplacer(
		`extern "C" __global__`, "kernel", "unsigned long long", "ulong",
		"blockIdx.x * blockDim.x + threadIdx.x", "get_global_id(0)", "blockIdx.y * blockDim.y + threadIdx.y", "get_global_id(1)",
		"threadIdx.x", "get_local_id(0)", "blockIdx.x", "get_group_id(0)")
)

// openCLFrom translates the kernels of package drafts from CUDA to OpenCL. It also declares that no two
// pointers overlap, which is to PoCL's advantage.
func openCLFrom(cuda string) string {
	text := pointerParameter.ReplaceAllString(cudaPhrases.Replace(cuda), "${1}global $2 *restrict $3")
	return string(must(testdata.ReadFile("testdata/cuda_names.cl"))) + text
}
