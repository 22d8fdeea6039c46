package x64

const (
	p66, pF3, pF2     = 1, 2, 3
	m0F, m0F38, m0F3A = 1, 2, 3
)

// single, double and quad differ in the W bit. It is clear for single and set for quad. For double it is set
// only in the EVEX encoding.
func single(prefix, table, opcode uint8) VOp {
	return VOp{prefix: prefix, table: table, opcode: opcode}
}

func double(prefix, table, opcode uint8) VOp {
	return VOp{prefix: prefix, table: table, opcode: opcode, evexW: true}
}

func quad(prefix, table, opcode uint8) VOp {
	return VOp{prefix: prefix, table: table, opcode: opcode, w: true, evexW: true}
}

// The instructions that both AVX2 and AVX-512 have, by Intel's names for AVX2. An instruction that stores, or
// that moves to a general register, has its destination as the last operand. With AVX-512, comparisons write
// a mask register.
var (
	Vmovups        = single(0, m0F, 0x10)
	VmovupsStore   = single(0, m0F, 0x11)
	VmovssStore    = single(pF3, m0F, 0x11).Narrow()
	VmovsdStore    = double(pF2, m0F, 0x11).Narrow()
	Vmovntps       = single(0, m0F, 0x2b)
	Vmovd          = single(p66, m0F, 0x6e).Narrow()
	Vmovq          = quad(p66, m0F, 0x6e).Narrow()
	VmovdOut       = single(p66, m0F, 0x7e).Narrow()
	VmovqOut       = quad(p66, m0F, 0x7e).Narrow()
	Vbroadcastf128 = single(p66, m0F38, 0x1a)
	Vpbroadcastd   = single(p66, m0F38, 0x58)
	Vpbroadcastq   = double(p66, m0F38, 0x59)
	Vpmovzxbd      = single(p66, m0F38, 0x31)
	Vpmovzxwd      = single(p66, m0F38, 0x33)
	Vpmovzxdq      = single(p66, m0F38, 0x35)
	Vpmovsxdq      = single(p66, m0F38, 0x25)
	Vsqrtps        = single(0, m0F, 0x51)
	Vsqrtpd        = double(p66, m0F, 0x51)
	Vcvtdq2ps      = single(0, m0F, 0x5b)
	Vcvtdq2pd      = single(pF3, m0F, 0xe6)
	Vcvttps2dq     = single(pF3, m0F, 0x5b)
	Vcvttpd2dq     = double(p66, m0F, 0xe6)
	Vcvtps2pd      = single(0, m0F, 0x5a)
	Vcvtpd2ps      = double(p66, m0F, 0x5a)
	Vcvtph2ps      = single(p66, m0F38, 0x13)
	Vcvtps2ph      = single(p66, m0F3A, 0x1d)
	Vpaddd         = single(p66, m0F, 0xfe)
	Vpaddq         = double(p66, m0F, 0xd4)
	Vpsubd         = single(p66, m0F, 0xfa)
	Vpsubq         = double(p66, m0F, 0xfb)
	Vpmulld        = single(p66, m0F38, 0x40)
	Vpmuldq        = double(p66, m0F38, 0x28)
	Vpmuludq       = double(p66, m0F, 0xf4)
	Vpminsd        = single(p66, m0F38, 0x39)
	Vpminud        = single(p66, m0F38, 0x3b)
	Vpmaxsd        = single(p66, m0F38, 0x3d)
	Vpmaxud        = single(p66, m0F38, 0x3f)
	Vpand          = single(p66, m0F, 0xdb)
	Vpandn         = single(p66, m0F, 0xdf)
	Vpor           = single(p66, m0F, 0xeb)
	Vpxor          = single(p66, m0F, 0xef)
	Vpcmpeqd       = single(p66, m0F, 0x76)
	Vpcmpeqq       = double(p66, m0F38, 0x29)
	Vpcmpgtd       = single(p66, m0F, 0x66)
	Vpcmpgtq       = double(p66, m0F38, 0x37)
	Vpsllvd        = single(p66, m0F38, 0x47)
	Vpsllvq        = quad(p66, m0F38, 0x47)
	Vpsrlvd        = single(p66, m0F38, 0x45)
	Vpsrlvq        = quad(p66, m0F38, 0x45)
	Vpsravd        = single(p66, m0F38, 0x46)
	Vaddps         = single(0, m0F, 0x58)
	Vaddpd         = double(p66, m0F, 0x58)
	Vaddss         = single(pF3, m0F, 0x58).Narrow()
	Vaddsd         = double(pF2, m0F, 0x58).Narrow()
	Vsubps         = single(0, m0F, 0x5c)
	Vsubpd         = double(p66, m0F, 0x5c)
	Vmulps         = single(0, m0F, 0x59)
	Vmulpd         = double(p66, m0F, 0x59)
	Vdivps         = single(0, m0F, 0x5e)
	Vdivpd         = double(p66, m0F, 0x5e)
	Vminps         = single(0, m0F, 0x5d)
	Vminpd         = double(p66, m0F, 0x5d)
	Vmaxps         = single(0, m0F, 0x5f)
	Vmaxpd         = double(p66, m0F, 0x5f)
	Vfmadd213ps    = single(p66, m0F38, 0xa8)
	Vfmadd213pd    = quad(p66, m0F38, 0xa8)
	Vfmadd231ps    = single(p66, m0F38, 0xb8)
	Vfmadd231pd    = quad(p66, m0F38, 0xb8)
	Vcmpps         = single(0, m0F, 0xc2)
	Vcmppd         = double(p66, m0F, 0xc2)
	Vshufps        = single(0, m0F, 0xc6)
	Vpermilps      = single(p66, m0F3A, 0x04)
	Vpermq         = quad(p66, m0F3A, 0x00)
	Vroundps       = single(p66, m0F3A, 0x08)
	Vroundpd       = double(p66, m0F3A, 0x09)
	Vpermd         = single(p66, m0F38, 0x36)
	Vpshufb        = single(p66, m0F38, 0x00)
	Vpsubusw       = single(p66, m0F, 0xd9)
)

// The instructions that only AVX2 has.
var (
	Vmovmskps       = single(0, m0F, 0x50)
	Vpmovmskb       = single(p66, m0F, 0xd7)
	Vptest          = single(p66, m0F38, 0x17)
	Vpcmpeqb        = single(p66, m0F, 0x74)
	Vpackusdw       = single(p66, m0F38, 0x2b)
	Vpackuswb       = single(p66, m0F, 0x67)
	VmaskmovpsStore = single(p66, m0F38, 0x2e)
	Vmaskmovps      = single(p66, m0F38, 0x2c)
	VmaskmovpdStore = single(p66, m0F38, 0x2f)
	Vmaskmovpd      = single(p66, m0F38, 0x2d)
	Vinserti128     = single(p66, m0F3A, 0x38)
	Vextracti128    = single(p66, m0F3A, 0x39)
	Vpblendd        = single(p66, m0F3A, 0x02)
	Vblendvps       = single(p66, m0F3A, 0x4a)
	Vblendvpd       = single(p66, m0F3A, 0x4b)
)

// The instructions that only AVX-512 has, in its F, BW and DQ parts.
var (
	Vmovupd       = double(p66, m0F, 0x10)
	VmovupdStore  = double(p66, m0F, 0x11)
	Vblendmps     = single(p66, m0F38, 0x65)
	Vpcmpd        = single(p66, m0F3A, 0x1f)
	Vpcmpud       = single(p66, m0F3A, 0x1e)
	Vpmullq       = double(p66, m0F38, 0x40)
	Vpsravq       = double(p66, m0F38, 0x46)
	Vptestmd      = single(p66, m0F38, 0x27)
	Vpmovm2d      = single(pF3, m0F38, 0x38)
	Vpmovm2q      = double(pF3, m0F38, 0x38)
	Vpmovd2m      = single(pF3, m0F38, 0x39)
	Vpmovdb       = single(pF3, m0F38, 0x31)
	Vpmovdw       = single(pF3, m0F38, 0x33)
	Vinserti32x8  = single(p66, m0F3A, 0x3a)
	Vextracti32x8 = single(p66, m0F3A, 0x3b)
	Vshufi32x4    = single(p66, m0F3A, 0x43)

	Kmovd     = onMasks(single(pF2, m0F, 0x92).Narrow())
	KmovwLoad = onMasks(single(0, m0F, 0x90).Narrow())
	KmovwOut  = onMasks(single(0, m0F, 0x93).Narrow())
	Kortestw  = onMasks(single(0, m0F, 0x98).Narrow())
	Kshiftrd  = onMasks(single(p66, m0F3A, 0x31).Narrow())
)
