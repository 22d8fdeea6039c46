package ptx

// Type is a fundamental PTX type.
type Type uint8

// The types. None stands for one that is absent or that this package does not know.
const (
	None Type = iota
	Pred
	B8
	B16
	B32
	B64
	B128
	U8
	U16
	U32
	U64
	S8
	S16
	S32
	S64
	U16x2
	S16x2
	F16
	BF16
	F16x2
	BF16x2
	F32
	F64
	F32x2
)

var typeInfo = [...]struct {
	name string
	size int
}{
	None: {"untyped", 0}, Pred: {"pred", 1},
	B8: {"b8", 1}, B16: {"b16", 2}, B32: {"b32", 4}, B64: {"b64", 8}, B128: {"b128", 16},
	U8: {"u8", 1}, U16: {"u16", 2}, U32: {"u32", 4}, U64: {"u64", 8},
	S8: {"s8", 1}, S16: {"s16", 2}, S32: {"s32", 4}, S64: {"s64", 8},
	F16: {"f16", 2}, BF16: {"bf16", 2}, F16x2: {"f16x2", 4}, BF16x2: {"bf16x2", 4},
	F32: {"f32", 4}, F64: {"f64", 8}, F32x2: {"f32x2", 8}, U16x2: {"u16x2", 4}, S16x2: {"s16x2", 4},
}

// TypeNamed returns the type spelt name, without its dot, or None.
func TypeNamed(name string) Type {
	for t := Pred; t <= F32x2; t++ {
		if typeInfo[t].name == name {
			return t
		}
	}
	return None
}

func (t Type) String() string { return typeInfo[t].name }

// Size is in bytes.
func (t Type) Size() int { return typeInfo[t].size }

// Width is in bits.
func (t Type) Width() int {
	if t == Pred {
		return 1
	}
	return 8 * t.Size()
}

// IsBits reports whether t is an untyped run of bits, which fits integers and floats alike.
func (t Type) IsBits() bool { return t >= B8 && t <= B128 }

// IsSigned reports whether t is a signed integer.
func (t Type) IsSigned() bool { return t >= S8 && t <= S64 }

// IsInteger reports whether t is a signed or unsigned integer.
func (t Type) IsInteger() bool { return t >= U8 && t <= S64 }

// IsFloat reports whether t is a floating-point type, packed or not.
func (t Type) IsFloat() bool { return t >= F16 }

// Space is a state space.
type Space uint8

// The state spaces. Generic is the absence of one on a memory instruction.
const (
	Generic Space = iota
	Reg
	Global
	Shared
	Local
	Const
	Param
	Texture
)

var spaceNames = [...]string{"generic", "reg", "global", "shared", "local", "const", "param", "tex"}

// SpaceNamed returns the space spelt name, without its dot.
func SpaceNamed(name string) (Space, bool) {
	for s := Reg; s <= Texture; s++ {
		if spaceNames[s] == name {
			return s, true
		}
	}
	return Generic, false
}

func (s Space) String() string { return spaceNames[s] }
