package main

import (
	"context"
	"io"
	"os"
	"strings"
	"time"

	"github.com/rs/zerolog"
	"github.com/spf13/cobra"

	"github.com/vyre-runtime/vyre/cluster"
	"github.com/vyre-runtime/vyre/gpu"
	"github.com/vyre-runtime/vyre/internal/diag"
)

const (
	// The password has no flag, since anyone can read a command line.
	etcdPasswordVariable = "VYRE_ETCD_PASSWORD"
	maxPasswordBytes     = 4 << 10
)

// clusterFlags are those that nodes and their clients share.
type clusterFlags struct {
	etcd         cluster.Etcd
	tls          cluster.TLS
	passwordFile string
}

func (f *clusterFlags) register(command *cobra.Command) {
	flags := command.Flags()
	flags.StringSliceVar(&f.etcd.Endpoints, "etcd", nil, "the `endpoints` of the cluster's etcd, as HOST:PORT with commas between")
	flags.StringVar(&f.etcd.Cluster, "cluster", "", "the cluster's `name`, if several share an etcd (default \"default\")")
	flags.StringVar(&f.tls.CertFile, "tls-cert", "", "the `file` of this side's certificate, for mutual TLS between nodes and clients")
	flags.StringVar(&f.tls.KeyFile, "tls-key", "", "the `file` of its private key")
	flags.StringVar(&f.tls.CAFile, "tls-ca", "", "the `file` of the authority that signs the other side's certificate")
	flags.StringVar(&f.etcd.TLS.CertFile, "etcd-cert", "", "the `file` of the certificate to show etcd")
	flags.StringVar(&f.etcd.TLS.KeyFile, "etcd-key", "", "the `file` of its private key")
	flags.StringVar(&f.etcd.TLS.CAFile, "etcd-ca", "", "the `file` of the authority that signs etcd's certificate")
	flags.StringVar(&f.etcd.Username, "etcd-user", "", "the `name` to log in to etcd with")
	flags.StringVar(&f.passwordFile, "etcd-password-file", "", "the `file` of that user's password (default: $"+etcdPasswordVariable+" holds it)")
}

// etcdSettings adds the password.
func (f *clusterFlags) etcdSettings() (cluster.Etcd, error) {
	etcd := f.etcd
	if f.passwordFile == "" {
		if etcd.Username != "" {
			etcd.Password = cluster.Secret(os.Getenv(etcdPasswordVariable))
		}
		return etcd, nil
	}
	var text []byte
	file, err := os.Open(f.passwordFile)
	if err == nil {
		defer file.Close()
		text, err = io.ReadAll(io.LimitReader(file, maxPasswordBytes))
	}
	password := strings.TrimRight(strings.TrimPrefix(string(text), "\uFEFF"), "\r\n")
	// The name is not repeated, in case it is the password itself.
	const fix = "give --etcd-password-file the name of a file in UTF-8 that holds only the password"
	switch {
	case err != nil:
		return etcd, diag.New("the file of etcd's password cannot be read", fix)
	case password == "" || len(text) == maxPasswordBytes || strings.ContainsAny(password, "\r\n\x00"):
		return etcd, diag.New("the file of etcd's password is not one short line of text", fix)
	}
	etcd.Password = cluster.Secret(password)
	return etcd, nil
}

// remoteFlags say which nodes a command uses.
type remoteFlags struct {
	clusterFlags
	nodes     []string
	heartbeat time.Duration // the limit
}

func (f *remoteFlags) register(command *cobra.Command) {
	f.clusterFlags.register(command)
	flags := command.Flags()
	flags.StringArrayVar(&f.nodes, "node", nil, "use the node at this `address`, with or without etcd; repeatable")
	flags.DurationVar(&f.heartbeat, "node-heartbeat-limit", 0, "give up on a node that is silent for this `long` (0 means 3s)")
}

func (f *remoteFlags) inUse() bool { return len(f.etcd.Endpoints) > 0 || len(f.nodes) > 0 }

// provider returns nil if no cluster is named.
func (f *remoteFlags) provider(log zerolog.Logger) (gpu.Provider, error) {
	if !f.inUse() {
		return nil, nil
	}
	etcd, err := f.etcdSettings()
	if err != nil {
		return nil, err
	}
	return cluster.NewProvider(cluster.Options{Etcd: etcd, Nodes: f.nodes, TLS: f.tls, Heartbeat: gpu.Heartbeat{Limit: f.heartbeat}, Logger: log})
}

// visit passes on the devices that the cluster has now, which can be opened until use returns.
func (f *remoteFlags) visit(ctx context.Context, use func([]gpu.Opener)) error {
	provider, err := f.provider(zerolog.Nop())
	if provider == nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	return provider.Watch(ctx, func(openers []gpu.Opener) {
		if ctx.Err() == nil {
			use(openers)
			cancel()
		}
	})
}
