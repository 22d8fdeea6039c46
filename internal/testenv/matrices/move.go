package matrices

import (
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"slices"
)

// moveCases returns the cases of ldmatrix, stmatrix and movmatrix. Each lane starts with four words of the
// input, both in registers and in its own line of shared memory. It ends by storing those registers.
func moveCases(r *rand.Rand) (all []Case) {
	// Lane l gives the address of line 7*l%32. A lane whose address should be ignored gives an invalid one.
	const setUp = `.shared .align 16 .b8 lines[1024]; .reg .b32 x<4>, own, named; .reg .pred unused;
mad.wide.u32 %at, %lane, 16, %in; ld.global.v4.u32 {x0, x1, x2, x3}, [%at];
mov.u32 own, lines; mad.lo.u32 own, %warp, 512, own; mul.lo.u32 named, %lane, 7; and.b32 named, named, 31;
mad.lo.u32 named, named, 16, own; mad.lo.u32 own, %lane, 16, own; st.shared.v4.u32 [own], {x0, x1, x2, x3}; bar.warp.sync -1;
`
	const finish = "mad.wide.u32 %at, %lane, 16, %out; st.global.v4.u32 [%at], {x0, x1, x2, x3};"
	add := func(name string, target int, code string, count int, move func(want, in []uint16, lane, i, half int)) {
		all = append(all, newCase(name, target, setUp+code+finish, func() (inBytes, wantBytes []byte) {
			in := make([]uint16, 32*8)
			for i := range in {
				in[i] = uint16(r.Uint32())
			}
			want := slices.Clone(in)
			for i := range 32 * count * 2 {
				move(want, in, i%32, i/64, i/32%2)
			}
			inBytes, _ = binary.Append(nil, binary.LittleEndian, in)
			wantBytes, _ = binary.Append(nil, binary.LittleEndian, want)
			return inBytes, wantBytes
		}))
	}
	inRegister := func(lane, i, half int) int { return 8*lane + 2*i + half }
	for _, count := range []int{1, 2, 4} {
		for _, trans := range []string{"", ".trans"} {
			inMemory := func(lane, i, half int) int {
				row, col := lane/4, lane%4*2+half
				if trans != "" {
					row, col = col, row
				}
				return (8*i+row)*7%32*8 + col
			}
			form := fmt.Sprintf("matrix.sync.aligned.m8n8.x%d%s.shared.b16", count, trans)
			vector := registers("x", count)
			spoil := fmt.Sprintf("setp.ge.u32 unused, %%lane, %d; @unused mov.u32 named, 0xfffffff;\n", 8*count)
			add("ld"+form, 80, spoil+"ld"+form+" "+vector+", [named];\n", count, func(want, in []uint16, lane, i, half int) {
				want[inRegister(lane, i, half)] = in[inMemory(lane, i, half)]
			})
			add("st"+form, 90, spoil+"st"+form+" [named], "+vector+"; bar.warp.sync -1; ld.shared.v4.u32 {x0, x1, x2, x3}, [own];\n", count,
				func(want, in []uint16, lane, i, half int) {
					want[inMemory(lane, i, half)] = in[inRegister(lane, i, half)]
				})
		}
	}
	const movmatrix = "movmatrix.sync.aligned.m8n8.trans.b16"
	add(movmatrix, 90, movmatrix+" x0, x0;\n", 1, func(want, in []uint16, lane, _, half int) {
		row, col := lane%4*2+half, lane/4
		want[inRegister(lane, 0, half)] = in[inRegister(4*row+col/2, 0, col%2)]
	})
	return all
}
