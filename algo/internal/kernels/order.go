package kernels

// Word is an unsigned integer. Kernels that only move or rank elements take their bits as words,
// so that one compiled kernel serves every type of a size.
type Word interface {
	uint8 | uint16 | uint32 | uint64
}

// Order maps the bits of a number to a rank, such that ranks compare as unsigned integers.
type Order[W Word] struct {
	// Flip holds the bits that are inverted last: the sign bit for a signed integer. To reverse the order, all
	// the bits of Flip are inverted.
	Flip W
	// Infinity is the bits of +Inf for a float, and zero for an integer.
	Infinity W
	// NaN is the rank of every NaN.
	NaN W
	// NegativeZero is the rank of -0 before Flip. The rank of +0 is the sign bit alone, and NegativeZero is the
	// same or one less.
	NegativeZero W
}

func (o Order[W]) rank(bits W) W {
	if o.Infinity == 0 {
		return bits ^ o.Flip
	}
	return o.rankOfFloat(bits)
}

func (o Order[W]) rankOfFloat(bits W) W {
	sign := ^(^W(0) >> 1)
	magnitude := bits &^ sign
	rank := sign + magnitude
	if bits >= sign {
		rank = o.NegativeZero - magnitude
	}
	rank ^= o.Flip
	if magnitude > o.Infinity {
		rank = o.NaN
	}
	return rank
}

// digit returns one byte of the rank.
func (o Order[W]) digit(bits W, shift uint32) uint32 {
	return uint32(o.rank(bits)>>(shift%64)) % Digits
}
