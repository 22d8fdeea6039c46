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
// What neither sets is left as it is, so set Logger and your own defaults before, and
// apply your own flags after. The devices that the settings choose are made here, with
// the Logger, Worker and Heartbeat of this moment. On an error nothing has changed.
//
// For a file that names a cluster, use LoadConfig of package cluster.
func (c *Config) Load(ctx context.Context, path string) error {
	given, err := settings.LoadOnce(ctx, path)
	if err != nil {
		return err
	}
	if given.NamesCluster() && c.Provider == nil {
		return diag.At(given.File, 0, "the settings name a cluster, which package vyre alone cannot reach",
			"load them with cluster.LoadConfig, or remove etcd.endpoints and cluster.nodes")
	}
	loaded := *c
	given.Fill(&loaded)
	changesDefault := len(c.Devices) == 0 && c.Provider == nil && given.Has("isolate", "cpu.engine", "cpu.cores", "cpu.memory_bytes")
	if changesDefault || given.Has("devices") {
		options := local.Options{Worker: c.Worker, Heartbeat: c.Heartbeat, Logger: c.Logger}
		given.Fill(&options)
		if loaded.Devices, err = local.Devices(ctx, options); err != nil {
			return err
		}
	}
	*c = loaded
	return nil
}
