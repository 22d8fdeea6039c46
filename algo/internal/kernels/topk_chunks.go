package kernels

import "github.com/vyre-runtime/vyre/engine/kernel"

// Chunk is how many consecutive elements of a row are kept or dropped together, in the first stage of a large
// top-k. Chunks are numbered consecutively across all rows. The last chunk of a row can be short.
const Chunk = 16

func chunksIn(width int) int { return (width + Chunk - 1) / Chunk }

// locate returns the row of a chunk, and the index there of its first element.
func locate(chunk, width int) (row, first int) {
	return chunk / chunksIn(width), chunk % chunksIn(width) * Chunk
}

// HighestOfChunks sets each element of highest to the highest rank in a chunk.
func HighestOfChunks[K Word](t *kernel.Thread, highest, x []K, order Order[K], width int) {
	if chunk := t.Global.X; chunk < len(highest) {
		row, first := locate(chunk, width)
		var rank K
		for j := range Chunk {
			rank = max(rank, order.rank(x[row*width+min(first+j, width-1)]))
		}
		highest[chunk] = rank
	}
}

// NumberChunks turns the indices of k chunks in each row into their numbers.
func NumberChunks(t *kernel.Thread, chunks []uint32, inRow []int, width, k int) {
	if i := t.Global.X; i < len(chunks) {
		chunks[i] = uint32(i/k*chunksIn(width) + inRow[i])
	}
}

// RanksOfChunks writes the ranks of the elements of some chunks. A short one ends with zeros.
func RanksOfChunks[K Word](t *kernel.Thread, ranks, x []K, chunks []uint32, order Order[K], width int) {
	if i := t.Global.X; i < len(ranks) {
		row, first := locate(int(chunks[i/Chunk]), width)
		var rank K
		if first+i%Chunk < width {
			rank = order.rank(x[row*width+first+i%Chunk])
		}
		ranks[i] = rank
	}
}

// LeaveChunks turns indices among the k chunks of each row into indices in the row, and writes their elements.
func LeaveChunks[K Word](t *kernel.Thread, best []K, indices []int, x []K, chunks []uint32, width, k int) {
	if i := t.Global.X; i < len(best) {
		row, first := locate(int(chunks[i/k*k+indices[i]/Chunk]), width)
		index := first + indices[i]%Chunk
		best[i], indices[i] = x[row*width+index], index
	}
}
