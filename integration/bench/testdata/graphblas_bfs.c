// A direction-optimising breadth-first search on SuiteSparse:GraphBLAS.
//
//	graphblas_bfs ROWS VERTICES ARCS RUNS SOURCE...
//
// ROWS holds the offsets and then the sorted targets, as 32-bit integers. For each
// source it prints the nanoseconds of its fastest search, at the best of several
// thresholds, and the sum of (vertex + 1) * (depth + 1) over what that reached.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <suitesparse/GraphBLAS.h>
#include <time.h>

#define OK(call)                                                  \
	do {                                                          \
		GrB_Info info = (call);                                   \
		if (info != GrB_SUCCESS) {                                \
			fprintf(stderr, "%s returned %d\n", #call, info);     \
			exit(1);                                              \
		}                                                         \
	} while (0)

static GrB_Index n, arcs;
static GrB_Matrix forward, backward;
static GrB_Vector degrees;

static int64_t now(void) {
	struct timespec t;
	clock_gettime(CLOCK_MONOTONIC, &t);
	return t.tv_sec * INT64_C(1000000000) + t.tv_nsec;
}

static GrB_Index *read_indices(FILE *file, size_t count) {
	uint32_t *narrow = malloc(count * sizeof *narrow);
	GrB_Index *wide = malloc(count * sizeof *wide);
	if (!file || !narrow || !wide || fread(narrow, sizeof *narrow, count, file) != count) {
		fprintf(stderr, "cannot read the rows\n");
		exit(1);
	}
	for (size_t i = 0; i < count; i++) wide[i] = narrow[i];
	free(narrow);
	return wide;
}

static void load(const char *path) {
	FILE *file = fopen(path, "rb");
	GrB_Index *offsets = read_indices(file, n + 1), *targets = read_indices(file, arcs);
	OK(GrB_Vector_new(&degrees, GrB_INT64, n));
	for (GrB_Index v = 0; v < n; v++) OK(GrB_Vector_setElement_INT64(degrees, offsets[v + 1] - offsets[v], v));
	OK(GrB_Vector_wait(degrees, GrB_MATERIALIZE));

	void *value = malloc(sizeof(bool));
	*(bool *)value = true;
	OK(GrB_Matrix_new(&forward, GrB_BOOL, n, n));
	OK(GxB_Matrix_pack_CSR(forward, &offsets, &targets, &value, (n + 1) * sizeof *offsets, arcs * sizeof *targets, sizeof(bool), true, false, NULL));
	OK(GrB_Matrix_new(&backward, GrB_BOOL, n, n));
	OK(GrB_transpose(backward, NULL, NULL, forward, NULL));
	OK(GrB_Matrix_wait(backward, GrB_MATERIALIZE));
}

// search pulls once the frontier has over 1/alpha of the unexplored arcs, and
// pushes again when it has shrunk to 1/beta of the vertices (Beamer et al., 2012).
static GrB_Vector search(GrB_Index source, int64_t alpha, int64_t beta) {
	GrB_Vector depths, frontier, its_degrees;
	OK(GrB_Vector_new(&depths, GrB_INT32, n));
	OK(GrB_Vector_set_INT32(depths, GxB_BITMAP + GxB_FULL, GxB_SPARSITY_CONTROL));
	OK(GrB_Vector_new(&frontier, GrB_BOOL, n));
	OK(GrB_Vector_new(&its_degrees, GrB_INT64, n));
	OK(GrB_Vector_setElement_INT32(depths, 0, source));
	OK(GrB_Vector_setElement_BOOL(frontier, true, source));

	int64_t unexplored = arcs;
	bool pulling = false, has_pulled = false;
	GrB_Index size = 1, last_size = 0;
	for (int32_t depth = 1; size > 0; depth++) {
		if (pulling) {
			pulling = size > last_size || size > n / beta;
		} else if (!has_pulled && size > last_size) {
			int64_t active_arcs = 0;
			OK(GrB_Vector_assign(its_degrees, frontier, NULL, degrees, GrB_ALL, n, GrB_DESC_RS));
			OK(GrB_Vector_reduce_INT64(&active_arcs, NULL, GrB_PLUS_MONOID_INT64, its_degrees, NULL));
			unexplored -= active_arcs;
			has_pulled = pulling = active_arcs > unexplored / alpha;
		}
		OK(GrB_Vector_set_INT32(frontier, pulling ? GxB_BITMAP : GxB_SPARSE, GxB_SPARSITY_CONTROL));
		if (pulling) {
			OK(GrB_mxv(frontier, depths, NULL, GxB_ANY_PAIR_BOOL, backward, frontier, GrB_DESC_RSC));
		} else {
			OK(GrB_vxm(frontier, depths, NULL, GxB_ANY_PAIR_BOOL, frontier, forward, GrB_DESC_RSC));
		}
		last_size = size;
		OK(GrB_Vector_nvals(&size, frontier));
		if (size > 0) OK(GrB_Vector_assign_INT32(depths, frontier, NULL, depth, GrB_ALL, n, GrB_DESC_S));
	}
	OK(GrB_Vector_wait(depths, GrB_MATERIALIZE));
	OK(GrB_Vector_free(&frontier));
	OK(GrB_Vector_free(&its_degrees));
	return depths;
}

static uint64_t checksum(GrB_Vector depths) {
	uint64_t sum = 0;
	for (GrB_Index v = 0; v < n; v++) {
		int32_t depth;
		if (GrB_Vector_extractElement_INT32(&depth, depths, v) == GrB_SUCCESS) sum += (v + 1) * (uint64_t)(depth + 1);
	}
	return sum;
}

int main(int argc, char **argv) {
	if (argc < 6) return 2;
	n = strtoull(argv[2], NULL, 10);
	arcs = strtoull(argv[3], NULL, 10);
	OK(GrB_init(GrB_NONBLOCKING));
	load(argv[1]);
	static const int64_t thresholds[][2] = {{4, 32}, {8, 512}, {16, 32}, {48, 512}};
	for (int arg = 5; arg < argc; arg++) {
		int64_t best = INT64_MAX;
		uint64_t sum = 0;
		for (size_t i = 0; i < sizeof thresholds / sizeof *thresholds; i++) {
			for (int run = 0; run < atoi(argv[4]); run++) {
				int64_t began = now();
				GrB_Vector depths = search(strtoull(argv[arg], NULL, 10), thresholds[i][0], thresholds[i][1]);
				int64_t took = now() - began;
				if (took < best) best = took, sum = checksum(depths);
				OK(GrB_Vector_free(&depths));
			}
		}
		printf("%lld %llu\n", (long long)best, (unsigned long long)sum);
	}
	return 0;
}
