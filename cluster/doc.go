// Package cluster lets a runtime use the devices of other machines.
//
// A machine offers its devices with [StartNode], or the command "vyre-runtime serve".
// A service gives its runtime the result of [NewProvider], and changes nothing else:
//
//	provider, err := cluster.NewProvider(cluster.Options{Etcd: cluster.Etcd{Endpoints: endpoints}, TLS: files})
//	rt, err := vyre.Start(ctx, vyre.Config{Provider: provider})
//
// A remote device is one more device. The journal stays with the caller, so a node
// that dies, freezes or is cut off is a lost device, and its work moves to the others.
//
// A node runs code for whoever can reach it, so anywhere but on loopback it needs
// mutual TLS. See docs/cluster.md.
package cluster
