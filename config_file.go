package vyre

import (
	"context"

	"github.com/vyre-runtime/vyre/gpu/local"
	"github.com/vyre-runtime/vyre/internal/diag"
	"github.com/vyre-runtime/vyre/internal/settings"
)

// Load applies a TOML file, the same that the runner reads, and then the
// environment, such as VYRE_STORE_DISK_BYTES. With no path, the file is the one that
// VYRE_CONFIG names, or there is none. docs/configuration.md lists the settings.
//
// Fields that neither of them sets are left as they are. So set Logger and your own defaults
// before Load, and apply your own flags after it. If the settings choose the devices, Load creates
// them, using the Logger, Worker and Heartbeat as they are at that point. On an error, c is unchanged.
//
// For a file that names a cluster, use LoadConfig of package cluster.
func (c *Config) Load(ctx context.Context, path string) error {
	given, err := settings.Load(path)
	if err != nil {
		return err
	}
	if given.NamesCluster() && c.Provider == nil {
		return diag.At(given.File, 0, "the settings name a cluster, which package vyre alone cannot reach",
			"load them with cluster.LoadConfig, or remove etcd.endpoints and cluster.nodes")
	}
	loaded := *c
	given.Fill(loaded.SettingFields())
	if given.ChoosesDevices(len(c.Devices) == 0 && c.Provider == nil) {
		options := local.Options{Worker: c.Worker, Heartbeat: c.Heartbeat, Logger: c.Logger}
		given.Fill(options.SettingFields())
		loaded.Devices, err = local.Devices(ctx, options)
		if err != nil {
			return err
		}
	}
	*c = loaded
	return nil
}

// SettingFields returns a pointer to each field that a setting fills, by the setting's name
// in docs/configuration.md. It is for a program that reads the settings itself.
func (c *Config) SettingFields() map[string]any {
	return map[string]any{
		"worker":                    &c.Worker,
		"standby":                   &c.Standby,
		"signatures":                &c.Signatures,
		"heartbeat.limit":           &c.Heartbeat.Limit,
		"heartbeat.interval":        &c.Heartbeat.Interval,
		"store.root":                &c.Store.Root,
		"store.memory_only":         &c.Store.MemoryOnly,
		"store.strict":              &c.Store.Strict,
		"store.memory_bytes":        &c.Store.MemoryBytes,
		"store.disk_bytes":          &c.Store.DiskBytes,
		"validation.hashes":         &c.Validation.Hashes,
		"validation.vsa_hashes":     &c.Validation.VSAHashes,
		"validation.shards":         &c.Validation.Shards,
		"recovery.retry":            &c.RetryDeviceLossOnce,
		"recovery.lost_markers":     &c.LostMarkers,
		"recovery.kernel_timeout":   &c.KernelTimeout,
		"recovery.max_restarts":     &c.MaxRestarts,
		"recovery.restart_backoff":  &c.RestartBackoff,
		"recovery.probe_interval":   &c.ProbeInterval,
		"recovery.quarantine_after": &c.QuarantineAfter,
		"recovery.quarantine_time":  &c.QuarantineTime,
		"recovery.replay_time":      &c.ReplayTime,
		"recovery.journal_bytes":    &c.JournalBytes,
		"recovery.checkpoint_bytes": &c.CheckpointBytes,
		"queue.requests":            &c.QueueRequests,
		"queue.bytes":               &c.QueueBytes,
	}
}
