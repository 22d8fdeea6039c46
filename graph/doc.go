// Package graph traverses graphs that stay on a device: breadth-first search,
// shortest paths and connected components.
//
//	g, err := graph.Load(ctx, "roads.gr", graph.Options{})
//	resident, err := graph.Upload(ctx, rt, g)
//	defer resident.Release()
//	paths, err := resident.ShortestPaths(ctx, source)
//
// The runtime's planner chooses how to run each step as the frontier changes, and
// no result depends on its choice. If a device is lost, the traversal starts again
// without the caller's noticing. docs/graph.md has the formats and the limits.
package graph
