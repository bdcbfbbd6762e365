// Checks the kernel that KERNEL names against sums in double precision, on sizes, tiles, loop
// orders and elements that are new in every run. The timed run's own check has only small integers.
#define main time_one_product
#include KERNEL
#undef main

#include <math.h>

#ifndef SEED
#define SEED time(NULL)
#endif

enum { CASES = 60, MOST = 150 };

static void fill(float *matrix, long count) {
    for (long i = 0; i < count; i++) matrix[i] = 2 * drand48() - 1;
}

static int is_close(void) {
    for (long i = 0; i < size[M]; i++)
        for (long j = 0; j < size[N]; j++) {
            double sum = 0, bound = 0;
            for (long p = 0; p < size[K]; p++) {
                double product = (double)a[i * size[K] + p] * b[p * size[N] + j];
                sum += product;
                bound += fabs(product);
            }
            if (!(fabs(c[i * size[N] + j] - sum) <= 1e-5 * bound)) return 0;
        }
    return 1;
}

int main(void) {
    static const char *orders[] = {"mnk", "mkn", "nmk", "nkm", "kmn", "knm"};
    srand48(SEED);
    for (int trial = 0; trial < CASES; trial++) {
        const char *order = orders[trial % 6];
        for (int d = M; d <= K; d++) {
            size[d] = 1 + lrand48() % MOST;
            tile[d] = least(1 + lrand48() % MOST, size[d]);
            nest[strchr(order, "mnk"[d]) - order] = d;
        }
        allocate();
        // Twice, so that nothing can be kept from one product for the next.
        for (int run = 0; run < 2; run++) {
            fill(a, size[M] * size[K]);
            fill(b, size[K] * size[N]);
            multiply();
            if (is_close()) continue;
            fprintf(stderr, "the product is wrong for %ld x %ld x %ld in tiles of %ld x %ld x %ld %s\n",
                    size[M], size[N], size[K], tile[M], tile[N], tile[K], order);
            return 1;
        }
        free(a), free(b), free(c), free(packed_a), free(packed_b);
    }
    return 0;
}
