package cluster

import (
	"context"

	"github.com/vyre-runtime/vyre"
	"github.com/vyre-runtime/vyre/gpu/local"
	"github.com/vyre-runtime/vyre/internal/settings"
)

// LoadConfig is [vyre.Config.Load] for settings that may name a cluster. If they do,
// it sets config.Provider.
func LoadConfig(ctx context.Context, config *vyre.Config, path string) error {
	given, err := settings.Load(path)
	if err != nil {
		return err
	}
	loaded := *config
	if given.NamesCluster() {
		options := Options{Logger: config.Logger}
		given.Fill(&options)
		if err := options.Etcd.loadPassword(given); err != nil {
			return err
		}
		if loaded.Provider, err = NewProvider(options); err != nil {
			return err
		}
	}
	if err := loaded.Load(given.In(ctx), path); err != nil {
		return err
	}
	*config = loaded
	return nil
}

// Load applies the configuration file and the environment, as [vyre.Config.Load]
// does. If neither they nor o name a device, it finds the default ones.
func (o *NodeOptions) Load(ctx context.Context, path string) error {
	given, err := settings.Load(path)
	if err != nil {
		return err
	}
	loaded := *o
	given.Fill(&loaded)
	if err := loaded.Etcd.loadPassword(given); err != nil {
		return err
	}
	if len(o.Devices) == 0 || given.Has("devices") {
		options := local.Options{Logger: o.Logger}
		given.Fill(&options)
		if loaded.Devices, err = local.Devices(ctx, options); err != nil {
			return err
		}
	}
	*o = loaded
	return nil
}

func (e *Etcd) loadPassword(given *settings.Set) error {
	password, err := given.Password(e.Username)
	if password != "" {
		e.Password = Secret(password)
	}
	return err
}
