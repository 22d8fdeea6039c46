// Package graph traverses graphs that stay on a device: breadth-first search,
// shortest paths and connected components.
//
//	g, err := graph.Load(ctx, "roads.gr", graph.Options{})
//	resident, err := graph.Upload(ctx, rt, g)
//	defer resident.Release()
//	paths, err := resident.ShortestPaths(ctx, source)
//
// A traversal is a series of steps, each of which processes the frontier: the vertices that are active. The
// runtime's planner chooses how to run each step, and no result depends on its choice. If a device is lost,
// the traversal starts again automatically. docs/graph.md has the formats and the limits.
//
// An edge is what the input lists, and an arc is one direction of an edge. A directed edge is one arc, and
// an undirected edge is two, unless it is a loop.
package graph
