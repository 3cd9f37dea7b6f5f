#include "textflag.h"

// KEEP clears in Y9 the buckets that do not allow the 32 bytes at the given
// offset from the position, by the tables for the low and the high half-bytes.
#define KEEP(offset, low, high) \
	VMOVDQU offset(SI)(AX*1), Y10 \
	VPSRLW  $4, Y10, Y11 \
	VPAND   Y8, Y10, Y10 \
	VPAND   Y8, Y11, Y11 \
	VPSHUFB Y10, low, Y10 \
	VPSHUFB Y11, high, Y11 \
	VPAND   Y10, Y11, Y10 \
	VPAND   Y10, Y9, Y9

// func skipAVX2(nibbles *[window][2][16]byte, data []byte) int
TEXT ·skipAVX2(SB), NOSPLIT, $0-40
	MOVQ nibbles+0(FP), DI
	MOVQ data_base+8(FP), SI
	MOVQ data_len+16(FP), CX
	SUBQ $35, CX // the last position whose loads stay inside data
	XORQ AX, AX

	VBROADCASTI128 0(DI), Y0
	VBROADCASTI128 16(DI), Y1
	VBROADCASTI128 32(DI), Y2
	VBROADCASTI128 48(DI), Y3
	VBROADCASTI128 64(DI), Y4
	VBROADCASTI128 80(DI), Y5
	VBROADCASTI128 96(DI), Y6
	VBROADCASTI128 112(DI), Y7
	MOVL           $0x0f, DX
	VMOVD          DX, X8
	VPBROADCASTB   X8, Y8
	VPXOR          Y12, Y12, Y12

loop:
	CMPQ      AX, CX
	JGT       done
	VPCMPEQB  Y9, Y9, Y9
	KEEP(0, Y0, Y1)
	KEEP(1, Y2, Y3)
	KEEP(2, Y4, Y5)
	KEEP(3, Y6, Y7)
	VPCMPEQB  Y12, Y9, Y9
	VPMOVMSKB Y9, DX
	XORL      $-1, DX
	JNZ       found
	ADDQ      $32, AX
	JMP       loop

found:
	BSFL DX, DX
	ADDQ DX, AX

done:
	VZEROUPPER
	MOVQ AX, ret+32(FP)
	RET
