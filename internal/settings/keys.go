package settings

import "strings"

// Key is one setting. Its name, its variable and its flag are promises for good.
type Key struct {
	// Name is the dotted path in the file.
	Name string
	Kind Kind
	// Flag is the runner's, if it has one.
	Flag string
	// Fields lists where the value goes, each as a type and a path: "vyre.Config.Store.Root".
	Fields []string
	// Choices, if there are any, are the only texts allowed.
	Choices []string
}

// Variable is the key's name in the environment.
func (k *Key) Variable() string {
	if k.Name == "store.root" {
		return "VYRE_PTX_SOURCE_CACHE_DIR"
	}
	return "VYRE_" + strings.ToUpper(strings.ReplaceAll(k.Name, ".", "_"))
}

func in(owners ...string) func(string) []string {
	return func(field string) (fields []string) {
		for _, owner := range owners {
			fields = append(fields, owner+"."+field)
		}
		return fields
	}
}

var (
	config  = in("vyre.Config")
	devices = in("local.Options")
	workers = in("vyre.Config", "local.Options")
	client  = in("cluster.Options")
	node    = in("cluster.NodeOptions")
	members = in("cluster.Options", "cluster.NodeOptions")
)

// Keys is every setting, in the order of the documentation.
var Keys = []*Key{
	{Name: "devices", Kind: List, Flag: "device", Fields: devices("Names")},
	{Name: "worker", Kind: Program, Flag: "worker", Fields: workers("Worker")},
	{Name: "isolate", Kind: Bool, Flag: "isolate", Fields: devices("Isolate")},
	{Name: "standby", Kind: Bool, Flag: "standby", Fields: config("Standby")},
	{Name: "signatures", Kind: Path, Flag: "signatures", Fields: config("Signatures")},

	{Name: "cpu.engine", Kind: Text, Flag: "cpu-engine", Fields: devices("CPU.Engine"), Choices: []string{"auto", "jit", "avx2", "interpreter"}},
	{Name: "cpu.cores", Kind: Count, Fields: devices("CPU.Cores")},
	{Name: "cpu.memory_bytes", Kind: Bytes, Fields: devices("CPU.MemoryBytes")},

	{Name: "heartbeat.limit", Kind: Duration, Flag: "heartbeat-limit", Fields: workers("Heartbeat.Limit")},
	{Name: "heartbeat.interval", Kind: Duration, Fields: workers("Heartbeat.Interval")},

	{Name: "store.root", Kind: Path, Fields: config("Store.Root")},
	{Name: "store.memory_only", Kind: Bool, Fields: config("Store.MemoryOnly")},
	{Name: "store.strict", Kind: Bool, Flag: "strict-store", Fields: config("Store.Strict")},
	{Name: "store.memory_bytes", Kind: Bytes, Fields: config("Store.MemoryBytes")},
	{Name: "store.disk_bytes", Kind: Bytes, Flag: "store-bytes", Fields: config("Store.DiskBytes")},

	{Name: "validation.hashes", Kind: Count, Fields: config("Validation.Hashes")},
	{Name: "validation.vsa_hashes", Kind: Count, Fields: config("Validation.VSAHashes")},
	{Name: "validation.shards", Kind: Count, Fields: config("Validation.Shards")},

	{Name: "recovery.retry", Kind: Bool, Flag: "no-retry", Fields: config("RetryDeviceLossOnce")},
	{Name: "recovery.lost_markers", Kind: List, Flag: "lost-marker", Fields: config("LostMarkers")},
	{Name: "recovery.kernel_timeout", Kind: Duration, Fields: config("KernelTimeout")},
	{Name: "recovery.max_restarts", Kind: Count, Fields: config("MaxRestarts")},
	{Name: "recovery.restart_backoff", Kind: Duration, Fields: config("RestartBackoff")},
	{Name: "recovery.probe_interval", Kind: Duration, Fields: config("ProbeInterval")},
	{Name: "recovery.quarantine_after", Kind: Count, Fields: config("QuarantineAfter")},
	{Name: "recovery.quarantine_time", Kind: Duration, Fields: config("QuarantineTime")},
	{Name: "recovery.replay_time", Kind: Duration, Fields: config("ReplayTime")},
	{Name: "recovery.journal_bytes", Kind: Bytes, Fields: config("JournalBytes")},
	{Name: "recovery.checkpoint_bytes", Kind: Bytes, Fields: config("CheckpointBytes")},

	{Name: "queue.requests", Kind: Count, Fields: config("QueueRequests")},
	{Name: "queue.bytes", Kind: Bytes, Fields: config("QueueBytes")},

	{Name: "cluster.name", Kind: Text, Flag: "cluster", Fields: members("Etcd.Cluster")},
	{Name: "cluster.nodes", Kind: List, Flag: "node", Fields: client("Nodes")},
	{Name: "cluster.heartbeat_limit", Kind: Duration, Flag: "node-heartbeat-limit", Fields: client("Heartbeat.Limit")},
	{Name: "cluster.heartbeat_interval", Kind: Duration, Fields: client("Heartbeat.Interval")},

	{Name: "tls.cert", Kind: Path, Flag: "tls-cert", Fields: members("TLS.CertFile")},
	{Name: "tls.key", Kind: Path, Flag: "tls-key", Fields: members("TLS.KeyFile")},
	{Name: "tls.ca", Kind: Path, Flag: "tls-ca", Fields: members("TLS.CAFile")},

	{Name: "etcd.endpoints", Kind: List, Flag: "etcd", Fields: members("Etcd.Endpoints")},
	{Name: "etcd.user", Kind: Text, Flag: "etcd-user", Fields: members("Etcd.Username")},
	{Name: "etcd.password", Kind: Secret},
	{Name: "etcd.password_file", Kind: Path, Flag: "etcd-password-file"},
	{Name: "etcd.cert", Kind: Path, Flag: "etcd-cert", Fields: members("Etcd.TLS.CertFile")},
	{Name: "etcd.key", Kind: Path, Flag: "etcd-key", Fields: members("Etcd.TLS.KeyFile")},
	{Name: "etcd.ca", Kind: Path, Flag: "etcd-ca", Fields: members("Etcd.TLS.CAFile")},

	{Name: "serve.listen", Kind: Text, Flag: "listen", Fields: node("Listen")},
	{Name: "serve.advertise", Kind: Text, Flag: "advertise", Fields: node("Advertise")},
	{Name: "serve.http", Kind: Text, Flag: "http"},
	{Name: "serve.sessions", Kind: Count, Flag: "sessions", Fields: node("Sessions")},
	{Name: "serve.client_memory_bytes", Kind: Bytes, Flag: "client-memory", Fields: node("ClientMemoryBytes")},
	{Name: "serve.client_requests", Kind: Count, Flag: "client-requests", Fields: node("ClientRequests")},
	{Name: "serve.client_timeout", Kind: Duration, Flag: "client-timeout", Fields: node("ClientTimeout")},
	{Name: "serve.drain_timeout", Kind: Duration, Flag: "drain-timeout"},
}

// Named returns the key of that name, or nil.
func Named(name string) *Key {
	for _, key := range Keys {
		if key.Name == name {
			return key
		}
	}
	return nil
}
