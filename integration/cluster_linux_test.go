package integration

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/pprof"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"

	"github.com/vyre-runtime/vyre"
	"github.com/vyre-runtime/vyre/cluster"
	"github.com/vyre-runtime/vyre/gpu"
	"github.com/vyre-runtime/vyre/gpu/cpu"
	"github.com/vyre-runtime/vyre/internal/testcluster"
	"github.com/vyre-runtime/vyre/internal/testenv"
)

// host is where a process runs: this machine's loopback, or a network namespace.
type host struct {
	// do runs a function there.
	do func(func())
	ip string
}

var loopback = host{do: func(f func()) { f() }, ip: "127.0.0.1"}

func (h host) start(t *testing.T, command *exec.Cmd) (p *testcluster.Process) {
	t.Helper()
	var err error
	if h.do(func() { p, err = testcluster.Start(command) }); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if p.Kill(); t.Failed() {
			log := p.Log.String()
			t.Logf("%s:\n%s", p.Args[:2], log[max(0, len(log)-3000):])
		}
	})
	return p
}

func succeed(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	if !testcluster.Await(holds) {
		t.Fatalf("gave up waiting until %s", what)
	}
}

type etcdServer struct {
	*testcluster.Process
	t       *testing.T
	host    host
	address string
	args    []string
}

// startEtcd serves TLS if it is given flags.
func startEtcd(t *testing.T, h host, flags ...string) *etcdServer {
	if testing.Short() {
		t.Skip("it starts etcd, and Proto.Actor's provider has races")
	}
	testenv.Tool(t, "etcd")
	free, err := testcluster.FreeAddresses()
	succeed(t, err)
	e := &etcdServer{t: t, host: h, address: strings.Replace(free[0], loopback.ip, h.ip, 1)}
	scheme := "http://"
	if len(flags) > 0 {
		scheme = "https://"
	}
	e.args = append(testcluster.EtcdArgs(filepath.Join(t.TempDir(), "data"), scheme+e.address, free[1]), flags...)
	e.start()
	return e
}

func (e *etcdServer) start() {
	e.Process = e.host.start(e.t, exec.Command("etcd", e.args...))
	succeed(e.t, e.AwaitText(&e.Log, testcluster.EtcdIsReady))
}

// members returns the keys that list nodes, after doing something to each.
func (e *etcdServer) members(each func(client *clientv3.Client, key string, lease clientv3.LeaseID)) (keys []string) {
	client, err := clientv3.New(clientv3.Config{Endpoints: []string{e.address}, Logger: zap.NewNop()})
	succeed(e.t, err)
	defer client.Close()
	list, err := client.Get(e.t.Context(), "/vyre/default/", clientv3.WithPrefix())
	succeed(e.t, err)
	for _, pair := range list.Kvs {
		if pair.Version < 2 {
			continue // The provider is about to change its first lease for another.
		}
		if keys = append(keys, string(pair.Key)); each != nil {
			each(client, string(pair.Key), clientv3.LeaseID(pair.Lease))
		}
	}
	return keys
}

// nodeProcess is "vyre-runtime serve".
type nodeProcess struct {
	*testcluster.Process
	t             *testing.T
	host          host
	flags         []string
	address, http string
}

func startNode(t *testing.T, h host, flags ...string) *nodeProcess {
	n := &nodeProcess{t: t, host: h, flags: flags, address: h.ip + ":0"}
	n.start()
	return n
}

// start uses the same address each time.
func (n *nodeProcess) start() {
	n.t.Helper()
	n.Process = n.host.start(n.t, newRunner(n.t).command(append([]string{"serve", "--device", "cpu", "--json", "--listen", n.address}, n.flags...)...))
	var err error
	n.address, n.http, err = n.Addresses()
	if succeed(n.t, err); slices.Contains(n.flags, "--etcd") {
		succeed(n.t, n.AwaitText(&n.Log, "INF in touch with etcd"))
	}
}

type nodeState struct {
	Joined  bool
	Clients int
	Devices [1]struct {
		Sessions, Pending, Launches, Losses int
		MemoryBytes                         int `json:"memory_bytes"`
	}
}

func (n *nodeProcess) state() (state nodeState) {
	n.t.Helper()
	client := http.Client{Transport: &http.Transport{DisableKeepAlives: true, DialContext: func(_ context.Context, network, address string) (conn net.Conn, err error) {
		n.host.do(func() { conn, err = net.Dial(network, address) })
		return conn, err
	}}}
	response, err := client.Get("http://" + n.http + "/node.json")
	succeed(n.t, err)
	defer response.Body.Close()
	succeed(n.t, json.NewDecoder(response.Body).Decode(&state))
	return state
}

func (n *nodeProcess) drain() {
	n.t.Helper()
	succeed(n.t, n.Process.Process.Signal(syscall.SIGTERM))
	if <-n.Exited; !n.ProcessState.Success() || !strings.Contains(n.Log.String(), "INF drained") {
		n.t.Fatalf("the node did not drain: %v", n.ProcessState)
	}
}

func sendSignal(t *testing.T, p *testcluster.Process, s syscall.Signal) {
	t.Helper()
	succeed(t, p.Process.Signal(s))
}

func listedDevices(t *testing.T, listing string) (names []string) {
	t.Helper()
	var parsed struct{ Devices []struct{ Name string } }
	succeed(t, json.Unmarshal([]byte(listing), &parsed))
	for _, d := range parsed.Devices {
		names = append(names, d.Name)
	}
	return names
}

func TestTheRunnersCommandsUseACluster(t *testing.T) {
	etcd := startEtcd(t, loopback)
	r, through := newRunner(t), []string{"--etcd", etcd.address}
	jobs := ptxJobs(t)
	if got := r.runJob(1, jobs[0], through...); got.ErrorClass != "no_device" {
		t.Errorf("an empty cluster gave %+v", got)
	}
	node := startNode(t, loopback, "--etcd", etcd.address, "--isolate", "--client-memory", "1GiB")
	startNode(t, loopback, "--etcd", etcd.address, "--cluster", "default2")
	device := node.address + "/cpu:0"

	for _, job := range jobs {
		got := r.runJob(0, job, append(through, "--inject", "kill@1")...)
		if checkExpected(t, job, got); got.Device != device || got.Restarts != 1 {
			t.Errorf("%s ran on %s with %d restarts", jobName(job), got.Device, got.Restarts)
		}
	}
	before := node.state().Devices[0].Launches
	if r.traverse(ringCases(t)[0], through...); node.state().Devices[0].Launches == before {
		t.Error("the traversal did not run on the node")
	}
	listing := r.run("devices", "--json", "--etcd", etcd.address, "--device", "cpu", "--node", etcd.address)
	if got := listedDevices(t, listing.stdout); !slices.Equal(got, []string{"cpu:0", device}) || !strings.Contains(listing.stdout, `"memory_bytes":1073741824`) {
		t.Errorf("the devices are %s", listing.stdout)
	}
	if !strings.Contains(listing.stderr, "out of reach") {
		t.Errorf("an address with no node was passed over with %q", listing.stderr)
	}
	if node.drain(); len(etcd.members(nil)) != 0 {
		t.Error("a drained node is still listed")
	}
}

func TestARuntimeFollowsNodesAndOutlastsEtcd(t *testing.T) {
	t.Parallel() // It mostly waits for leases.
	etcd := startEtcd(t, loopback)
	provider, err := cluster.NewProvider(cluster.Options{Etcd: cluster.Etcd{Endpoints: []string{etcd.address}}, Heartbeat: gpu.Heartbeat{Interval: 50 * time.Millisecond, Limit: time.Minute}})
	succeed(t, err)
	rt, err := vyre.Start(t.Context(), vyre.Config{Provider: provider, Store: vyre.StoreConfig{MemoryOnly: true}})
	succeed(t, err)
	defer rt.Close(context.Background())
	if _, err := rt.CompileGo(t.Context(), libraryKernels, "Step"); !errors.Is(err, vyre.ErrNoDevice) || rt.Ready() {
		t.Fatalf("with no node, got %v", err)
	}
	first := startNode(t, loopback, "--etcd", etcd.address)
	eventually(t, "the runtime is ready", rt.Ready)
	s := &service{Runtime: rt, t: t}
	s.step = s.compile("Step")

	revoke := func(client *clientv3.Client, _ string, lease clientv3.LeaseID) {
		_, _ = client.Revoke(t.Context(), lease)
	}
	remove := func(client *clientv3.Client, key string, _ clientv3.LeaseID) { _, _ = client.Delete(t.Context(), key) }
	freeze := func(*clientv3.Client, string, clientv3.LeaseID) {
		sendSignal(t, etcd.Process, syscall.SIGSTOP)
		eventually(t, "the node misses etcd", func() bool { s.mustStep(); return !first.state().Joined })
		sendSignal(t, etcd.Process, syscall.SIGCONT)
	}
	wipe := func(*clientv3.Client, string, clientv3.LeaseID) {
		etcd.Kill()
		s.mustStep()
		succeed(t, os.RemoveAll(etcd.args[slices.Index(etcd.args, "--data-dir")+1]))
		etcd.start()
	}
	for _, evict := range []func(*clientv3.Client, string, clientv3.LeaseID){remove, revoke, freeze, wipe} {
		eventually(t, "the node is listed", func() bool { return len(etcd.members(nil)) == 1 })
		old := etcd.members(evict)
		eventually(t, "the node is listed under a new id", func() bool {
			s.mustStep()
			now := etcd.members(nil)
			return len(now) == 1 && !slices.Equal(now, old)
		})
	}
	if stats := rt.Stats(); stats.Restarts != 0 {
		t.Errorf("etcd's troubles cost %d restarts", stats.Restarts)
	}

	second := startNode(t, loopback, "--etcd", etcd.address)
	eventually(t, "the second node has work", func() bool { s.mustStep(); return second.state().Devices[0].Launches > 1 })
	first.Kill()
	eventually(t, "the first node is forgotten", func() bool { s.mustStep(); return len(rt.Devices()) == 1 })
}

func TestAnEmbeddedNodeIgnoresStrayKeysAndLeavesNothing(t *testing.T) {
	etcd := startEtcd(t, loopback)
	if output, err := exec.Command(testenv.Tool(t, "etcdctl"), "--endpoints", etcd.address, "--command-timeout", "1m", "put", "/vyre/default/nodes.txt", "a note").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	node, err := cluster.StartNode(t.Context(), cluster.NodeOptions{Devices: []gpu.Opener{cpu.New(cpu.Options{})}, Etcd: cluster.Etcd{Endpoints: []string{etcd.address}}})
	succeed(t, err)
	defer node.Close(context.Background())
	keepsALease := func() bool {
		var stacks strings.Builder
		succeed(t, pprof.Lookup("goroutine").WriteTo(&stacks, 1))
		return strings.Contains(stacks.String(), "(*lessor)")
	}
	eventually(t, "the node keeps its lease", keepsALease)
	succeed(t, node.Close(t.Context()))
	eventually(t, "etcd's client has ended", func() bool { return !keepsALease() })
}

func TestANodeFreesWhatAVanishedClientHeld(t *testing.T) {
	node := startNode(t, loopback, "--client-timeout", "2s", "--isolate")
	job := writeFiles(t, map[string]string{
		"k.go":     libraryKernels,
		"job.toml": "kernel = 'k.go'\nentry = 'Endless'\nthreads = [1]\n[[arg]]\ntype = 'u32'\nlen = 1000000\n",
	})
	for _, vanish := range []syscall.Signal{syscall.SIGKILL, syscall.SIGSTOP} {
		client := loopback.start(t, newRunner(t).command("run", job, "--node", node.address))
		eventually(t, "the client is at work", func() bool { d := node.state().Devices[0]; return d.MemoryBytes > 0 && d.Pending > 0 })
		sendSignal(t, client, vanish)
		eventually(t, "the node holds nothing", func() bool {
			d := node.state().Devices[0]
			return d.Sessions+d.MemoryBytes+d.Pending == 0 && len(workersOf(node.Process.Process.Pid)) == 0
		})
	}
}

func TestAClientOutlivesItsWorkerOnANode(t *testing.T) {
	node := startNode(t, loopback, "--isolate")
	provider, err := cluster.NewProvider(cluster.Options{Nodes: []string{node.address}, Heartbeat: gpu.Heartbeat{Limit: time.Minute}})
	succeed(t, err)
	s := startService(t, vyre.Config{Provider: provider, RetryDeviceLossOnce: new(false)})
	for _, pid := range workersOf(node.Process.Process.Pid) {
		succeed(t, syscall.Kill(pid, syscall.SIGKILL))
	}
	eventually(t, "the idle client has heard", func() bool { return s.Stats().Restarts == 1 })
	if s.mustStep(); node.state().Devices[0].Losses != 1 {
		t.Errorf("the node has %+v", node.state())
	}
}

func TestEtcdsTLSAndPasswordAreUsedAndNeverShown(t *testing.T) {
	const password = "correct horse"
	authority := testcluster.NewAuthority(t)
	server, client := authority.Issue("etcd", loopback.ip), authority.Issue("nobody")
	etcd := startEtcd(t, loopback, "--cert-file", server.CertFile, "--key-file", server.KeyFile, "--trusted-ca-file", server.CAFile, "--client-cert-auth")
	for _, step := range [][]string{
		{"user", "add", "root:root"}, {"user", "grant-role", "root", "root"},
		{"user", "add", "node:" + password}, {"role", "add", "node"}, {"role", "grant-permission", "--prefix", "node", "readwrite", "/vyre/"}, {"user", "grant-role", "node", "node"},
		{"user", "add", "client:" + password}, {"role", "add", "client"}, {"role", "grant-permission", "--prefix", "client", "read", "/vyre/"}, {"user", "grant-role", "client", "client"},
		{"auth", "enable"},
	} {
		access := []string{"--endpoints", "https://" + etcd.address, "--cert", client.CertFile, "--key", client.KeyFile, "--cacert", client.CAFile, "--command-timeout", "1m"}
		if output, err := exec.Command(testenv.Tool(t, "etcdctl"), append(access, step...)...).CombinedOutput(); err != nil {
			t.Fatalf("%q: %v\n%s", step, err, output)
		}
	}
	file := filepath.Join(t.TempDir(), "password")
	succeed(t, os.WriteFile(file, []byte("\uFEFF"+password+"\r\n"), 0o600))
	secure := append(testcluster.Flags("etcd", client), "--etcd", "https://"+etcd.address, "-v")
	node := startNode(t, loopback, append(secure, "--etcd-user", "node", "--etcd-password-file", file)...)

	shown := ""
	for _, given := range []string{password, password + " battery"} {
		got := newRunner(t).withEnv("VYRE_ETCD_PASSWORD=" + given).run(slices.Concat([]string{"run", ptxJobs(t)[0], "--etcd-user", "client"}, secure)...)
		if shown += got.stdout + got.stderr; given != password {
			checkFailure(t, got, "authentication failed")
		} else if got.exit != 0 {
			t.Error(got.stderr)
		}
	}
	if shown += node.Log.String(); strings.Contains(shown, password) {
		t.Errorf("the password shows in:\n%s", shown)
	}
}

func TestServeRefusesToListenWidelyWithoutTLS(t *testing.T) {
	got := newRunner(t).run("serve", "--device", "cpu", "--listen", "0.0.0.0:0")
	if checkFailure(t, got, "mutual TLS"); got.exit != 2 {
		t.Errorf("exit code %d", got.exit)
	}
}

func TestTheScriptBringsUpThreeNodes(t *testing.T) {
	if testing.Short() {
		t.Skip("it starts etcd")
	}
	testenv.Tool(t, "etcd")
	free, err := testcluster.FreeAddresses()
	succeed(t, err)
	r, temporary := newRunner(t), t.TempDir()
	command := exec.Command(filepath.Join(testenv.Root(t), "scripts", "try-cluster.sh"), free[0][len("127.0.0.1:"):], free[1][len("127.0.0.1:"):])
	command.Env = append(os.Environ(), "VYRE_RUNTIME="+r.path, "TMPDIR="+temporary)
	script := loopback.start(t, command)
	stop := func() {
		_ = script.Process.Signal(syscall.SIGTERM)
		<-script.Exited
	}
	defer stop()
	succeed(t, script.AwaitText(&script.Out, "The cluster is up"))
	if got := listedDevices(t, r.run("devices", "--json", "--etcd", free[0]).stdout); len(got) != 3 {
		t.Errorf("the devices are %q", got)
	}
	children := strings.Fields(string(readFile(t, fmt.Sprintf("/proc/%[1]d/task/%[1]d/children", script.Process.Pid))))
	stop()
	left, _ := os.ReadDir(temporary)
	if len(children) != 4 || len(left) > 0 || slices.ContainsFunc(children, func(pid string) bool { _, err := os.Stat("/proc/" + pid); return err == nil }) {
		t.Errorf("of the processes %v or the files %v, something is left", children, left)
	}
}
