// A blocked float32 matrix product, timed for `rtlevolve tile --measure`.
//
//     matmul M N K TM TN TK ORDER
//
// prints the seconds that one product takes, and fails if the product is wrong.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { M, N, K };
enum { RUNS = 3 };

static long size[3], tile[3];
static int nest[3];
static float *a, *b, *c, *packed_a, *packed_b;

static long least(long x, long y) { return x < y ? x : y; }

// EVOLVE-BLOCK-START
enum { ROWS = 6, COLS = 16, LANES = 8 };

typedef float Vector __attribute__((vector_size(LANES * sizeof(float)), aligned(4), may_alias));

// Strips of ROWS rows, each stored column by column and padded with zeros.
static void pack_a(const float *from, long rows, long depth) {
    float *to = packed_a;
    for (long i = 0; i < rows; i += ROWS)
        for (long p = 0; p < depth; p++)
            for (long r = i; r < i + ROWS; r++) *to++ = r < rows ? from[r * size[K] + p] : 0;
}

// Strips of COLS columns, each stored row by row and padded with zeros.
static void pack_b(const float *from, long depth, long cols) {
    for (long p = 0; p < depth; p++)
        for (long j = 0; j < cols; j += COLS) {
            float *to = packed_b + j * depth + p * COLS;
            if (j + COLS <= cols) memcpy(to, from + p * size[N] + j, COLS * sizeof(float));
            else for (long s = 0; s < COLS; s++) to[s] = j + s < cols ? from[p * size[N] + j + s] : 0;
        }
}

// Adds one strip times another to a block of C, which it holds in registers meanwhile.
static void multiply_strips(const float *x, const float *y, long depth, float *to, long rows,
                            long cols) {
    Vector sum[ROWS][COLS / LANES] = {0};
    for (long p = 0; p < depth; p++, x += ROWS, y += COLS)
        for (int r = 0; r < ROWS; r++)
            for (int v = 0; v < COLS / LANES; v++) sum[r][v] += x[r] * ((const Vector *)y)[v];

    if (rows == ROWS && cols == COLS) {
        for (int r = 0; r < ROWS; r++)
            for (int v = 0; v < COLS / LANES; v++) ((Vector *)(to + r * size[N]))[v] += sum[r][v];
        return;
    }
    float edge[ROWS][COLS];
    for (int r = 0; r < ROWS; r++)
        for (int v = 0; v < COLS / LANES; v++) ((Vector *)edge[r])[v] = sum[r][v];
    for (long r = 0; r < rows; r++)
        for (long s = 0; s < cols; s++) to[r * size[N] + s] += edge[r][s];
}

// An operand is packed again only when its tile changes.
static void multiply_tiles(const long at[3], long last[3]) {
    long rows = least(tile[M], size[M] - at[M]);
    long cols = least(tile[N], size[N] - at[N]);
    long depth = least(tile[K], size[K] - at[K]);
    if (at[M] != last[M] || at[K] != last[K]) pack_a(a + at[M] * size[K] + at[K], rows, depth);
    if (at[K] != last[K] || at[N] != last[N]) pack_b(b + at[K] * size[N] + at[N], depth, cols);
    memcpy(last, at, 3 * sizeof(long));
    for (long j = 0; j < cols; j += COLS)
        for (long i = 0; i < rows; i += ROWS)
            multiply_strips(packed_a + i * depth, packed_b + j * depth, depth,
                            c + (at[M] + i) * size[N] + at[N] + j, least(ROWS, rows - i),
                            least(COLS, cols - j));
}

static void multiply(void) {
    long at[3], last[3] = {-1, -1, -1};
    int outer = nest[0], middle = nest[1], inner = nest[2];
    memset(c, 0, size[M] * size[N] * sizeof(float));
    for (at[outer] = 0; at[outer] < size[outer]; at[outer] += tile[outer])
        for (at[middle] = 0; at[middle] < size[middle]; at[middle] += tile[middle])
            for (at[inner] = 0; at[inner] < size[inner]; at[inner] += tile[inner])
                multiply_tiles(at, last);
}
// EVOLVE-BLOCK-END

// Checks C x = A (B x) for one x. The elements are small integers, so both sides are exact.
static int is_right(void) {
    long *bx = calloc(size[K], sizeof(long)), errors = 0;
    for (long p = 0; p < size[K]; p++)
        for (long j = 0; j < size[N]; j++) bx[p] += (long)b[p * size[N] + j] * (j + 1);
    for (long i = 0; i < size[M]; i++) {
        long difference = 0;
        for (long p = 0; p < size[K]; p++) difference += (long)a[i * size[K] + p] * bx[p];
        for (long j = 0; j < size[N]; j++) difference -= (long)c[i * size[N] + j] * (j + 1);
        errors += difference != 0;
    }
    free(bx);
    return errors == 0;
}

static float *new_matrix(long rows, long cols) {
    float *matrix;
    if (posix_memalign((void **)&matrix, 64, rows * cols * sizeof(float))) {
        fprintf(stderr, "no memory for a matrix of %ld x %ld\n", rows, cols);
        exit(1);
    }
    for (long i = 0; i < rows * cols; i++) matrix[i] = (int)((unsigned)i * 2654435761u >> 29) - 4;
    return matrix;
}

static void allocate(void) {
    a = new_matrix(size[M], size[K]);
    b = new_matrix(size[K], size[N]);
    c = new_matrix(size[M], size[N]);
    packed_a = new_matrix(tile[M] + ROWS, tile[K]);
    packed_b = new_matrix(tile[K], tile[N] + COLS);
}

// This thread's time on the CPU, which other programs disturb less than the wall clock.
static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return time.tv_sec + time.tv_nsec * 1e-9;
}

static int read_arguments(int count, char **words) {
    if (count != 8 || strlen(words[7]) != 3) return 0;
    for (int d = M; d <= K; d++) {
        const char *level = strchr(words[7], "mnk"[d]);
        size[d] = atol(words[1 + d]);
        tile[d] = least(atol(words[4 + d]), size[d]);
        if (!level || tile[d] < 1) return 0;
        nest[level - words[7]] = d;
    }
    return 1;
}

int main(int count, char **words) {
    if (!read_arguments(count, words)) {
        fprintf(stderr, "usage: matmul M N K TM TN TK ORDER, as in: 512 512 512 96 64 256 mnk\n");
        return 2;
    }
    allocate();

    double best = 0;
    for (int run = 0; run < RUNS; run++) {
        double start = now();
        multiply();
        double seconds = now() - start;
        if (run == 0 || seconds < best) best = seconds;
    }
    if (!is_right()) {
        fprintf(stderr, "the product is wrong\n");
        return 1;
    }
    printf("%.9f\n", best);
    return 0;
}
