package ssa

import (
	"encoding/binary"
	"slices"
)

// maxTables bounds the work and the memory spent on folding.
const maxTables = 256

// tabulate folds an operation whose operands depend only on the thread's index into a Thread leaf, with a
// table of its value in every thread. The table gives the exact variation and range. It returns nil if it does
// not fold the operation.
func (b *builder) tabulate(v *Value) *Value {
	// An access can use an offset or an extension as it is.
	if v.Op == Add && v.Args[1].Op == Const || v.Op == Extend && v.Args[0].Lo < 0 || len(b.f.tables) >= maxTables {
		return nil
	}
	var columns [3][]int64
	for _, arg := range v.Args {
		if !arg.isOfThreadAlone() {
			return nil
		}
	}
	for i, arg := range v.Args {
		columns[i] = b.f.Table(arg)
	}
	table := make([]int64, len(columns[0]))
	operation := operationOf(v)
	for lane := range table {
		var operands [3]int64
		for i := range v.Args {
			operands[i] = columns[i][lane]
		}
		table[lane] = v.Kind.normal(operation(operands))
	}
	return b.tabled(v.Kind, table)
}

// tabled returns the leaf with the given table, which has a value for each lane of each vector.
func (b *builder) tabled(kind Kind, table []int64) *Value {
	if !slices.ContainsFunc(table, func(n int64) bool { return n != table[0] }) {
		return b.constant(kind, table[0])
	}
	key, _ := binary.Append([]byte{byte(kind)}, binary.LittleEndian, table)
	number, ok := b.f.tableNumbers[string(key)]
	if !ok {
		b.f.tables = append(b.f.tables, table)
		number = len(b.f.tables)
		b.f.tableNumbers[string(key)] = number
	}
	return b.leaf(leafKey{op: Thread, kind: kind, aux: int64(number)})
}

func (v *Value) isOfThreadAlone() bool {
	return v.Op == Const || v.Op == Thread || v.Op == Add && v.Args[0].Op == Thread && v.Args[1].Op == Const
}

// Table returns a value for each lane of each vector, if it depends only on the
// thread. It is nil otherwise, and must not be changed.
func (f *Func) Table(v *Value) []int64 {
	switch {
	case v.Op == Spread:
		return f.Table(v.Args[0])
	case !v.isOfThreadAlone():
		return nil
	case v.Op == Const:
		return slices.Repeat([]int64{v.Aux}, f.paddedThreads)
	case v.Op == Add:
		table := slices.Clone(f.Table(v.Args[0]))
		for lane := range table {
			table[lane] = v.Kind.wrap(table[lane] + v.Args[1].Aux)
		}
		return table
	case v.Aux != 0:
		return f.tables[v.Aux-1]
	}
	if f.strideTables[v] == nil {
		f.strideTables[v] = f.strideTable(v)
	}
	return f.strideTables[v]
}
