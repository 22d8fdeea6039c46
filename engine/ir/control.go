package ir

import "github.com/vyre-runtime/vyre/engine/internal/tree"

// If records a branch that runs when the condition holds. It calls then once, before it returns. A value made
// in the branch cannot be used after it; a [Var] can carry one out.
func (b *Builder) If(condition Value, then func()) { b.IfElse(condition, then, nil) }

// IfElse is [Builder.If] with a second arm.
func (b *Builder) IfElse(condition Value, then, otherwise func()) {
	b.atCaller().If(b.nodeOf(condition.handle), then, otherwise)
}

// For records the loop "for i := from; i < to; i += step".
func (b *Builder) For(from, to, step Value, body func(i Value)) {
	b.atCaller().CountedLoop(b.nodeOf(from.handle), b.nodeOf(to.handle), b.nodeOf(step.handle), func(loop, i *tree.Node) {
		if body != nil {
			b.inside(loop, func() { body(b.value(i)) })
		}
	})
}

// Loop records a loop that only [Builder.Break] or [Builder.Return] ends.
func (b *Builder) Loop(body func()) {
	b.atCaller().Loop(func(loop *tree.Node) {
		if body != nil {
			b.inside(loop, body)
		}
	}, nil)
}

func (b *Builder) inside(loop *tree.Node, body func()) {
	outer, at := b.loop, b.core.At
	b.loop = loop
	body()
	b.loop, b.core.At = outer, at
}

// Break leaves the innermost loop.
func (b *Builder) Break() { b.atCaller().Jump(tree.Break, b.loop) }

// Continue starts the next iteration of the innermost loop.
func (b *Builder) Continue() { b.atCaller().Jump(tree.Continue, b.loop) }

// Return ends the thread.
func (b *Builder) Return() { b.atCaller().Emit(tree.Return, tree.Void) }

// Panic ends the thread, and fails the dispatch with a message.
func (b *Builder) Panic(message string) { b.atCaller().Panic(message) }

// Sync waits until every other thread of the block has reached a Sync,
// returned or trapped.
func (b *Builder) Sync() { b.atCaller().Emit(tree.Barrier, tree.Void) }
