// Package cluster lets a runtime use the devices of other machines.
//
// A machine offers its devices with [StartNode], or the command "vyre-runtime serve".
// A service gives its runtime the result of [NewProvider], and changes nothing else:
//
//	provider, err := cluster.NewProvider(cluster.Options{Etcd: cluster.Etcd{Endpoints: endpoints}, TLS: files})
//	rt, err := vyre.Start(ctx, vyre.Config{Provider: provider})
//
// The runtime treats a remote device like a local one, and the journal stays in the service. If a node
// dies, freezes or is cut off, its devices count as lost, and their work moves to other devices.
//
// A node runs code for anyone who can reach it, so it requires mutual TLS unless it listens on loopback.
// See docs/cluster.md.
package cluster
