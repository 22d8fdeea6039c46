package tree

import (
	"encoding/binary"

	"github.com/zeebo/blake3"
)

// Fingerprint is the BLAKE3 hash of the kernel's canonical form, which holds
// all that the kernel does, down to the line that each trap reports. It leaves
// out the names of files, parameters and variables, and every other position.
func (k *Kernel) Fingerprint() [32]byte {
	c := canonical{numbers: make([]uint64, k.Nodes)}
	c.text("vyre-ir 2")
	c.text(k.Name)
	c.add(uint64(k.Block[0]), uint64(k.Block[1]), uint64(k.Block[2]))
	c.add(uint64(len(k.Params)), uint64(len(k.Storage)), uint64(len(k.Traps)))
	for _, p := range k.Params {
		c.add(bit(p.Buffer))
		c.text(p.Element().String())
	}
	c.add(uint64(len(k.Tables)))
	for _, table := range k.Tables {
		c.text(table)
	}
	c.add(uint64(k.Indirect), uint64(len(k.Collectives)))
	for _, x := range k.Collectives {
		c.add(uint64(x.Kind), uint64(x.Element), uint64(x.Group), uint64(x.Root))
		c.text(x.Combine.String())
	}
	for _, s := range k.Storage {
		c.add(uint64(s.Space), uint64(s.Size), uint64(s.Align))
	}
	for _, t := range k.Traps {
		c.add(uint64(t.At.Line), uint64(t.Cause), bit(t.Signed))
		c.text(t.Text)
	}
	c.list(k.Body)
	if k.FastMath {
		c.text("fast math")
	}
	if k.Dynamic != 0 {
		c.text("dynamic")
		c.add(uint64(k.Dynamic))
	}
	if k.BlockRequired {
		c.text("required block")
	}
	if k.Unaligned || k.Overlap != Disjoint {
		c.text("layout")
		c.add(bit(k.Unaligned), uint64(k.Overlap))
	}
	return blake3.Sum256(c.form)
}

// canonical builds the canonical form. It writes each sequence after its length, so that no two kernels share a
// form.
type canonical struct {
	form    []byte
	numbers []uint64 // by Node.ID: the place in the walk, from 1; 0 for a leaf
	count   uint64
}

func (c *canonical) add(values ...uint64) {
	for _, v := range values {
		c.form = binary.AppendUvarint(c.form, v)
	}
}

func (c *canonical) text(s string) {
	c.add(uint64(len(s)))
	c.form = append(c.form, s...)
}

func (c *canonical) list(list []*Node) {
	c.add(uint64(len(list)))
	for _, n := range list {
		c.count++
		c.numbers[n.ID] = c.count
		c.node(n)
		c.list(n.Body)
		c.list(n.Tail)
	}
}

func (c *canonical) node(n *Node) {
	c.text(n.Op.String())
	c.add(uint64(n.Type), n.Imm, uint64(len(n.Args)))
	for _, arg := range n.Args {
		c.add(c.numbers[arg.ID])
		if arg.Op.IsLeaf() {
			c.node(arg)
		}
	}
	if n.Target != nil {
		c.add(c.numbers[n.Target.ID])
	}
}

func bit(b bool) uint64 {
	if b {
		return 1
	}
	return 0
}
