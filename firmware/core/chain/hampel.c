/* The decision is made in double, so that it is the Python filter's on every input. */
#include "hampel.h"

#define MAD_TO_SIGMA 1.482602218505602
#define SIGMAS 3.0

void hampel_start(hampel_t *filter)
{
    for (int i = 0; i < HAMPEL_WINDOW; i++) {
        filter->window[i] = NO_VALUE;
    }
}

static int sort_values(const float window[HAMPEL_WINDOW], float sorted[HAMPEL_WINDOW])
{
    int count = 0;
    for (int i = 0; i < HAMPEL_WINDOW; i++) {
        if (is_finite(window[i])) {
            int place = count++;
            for (; place > 0 && sorted[place - 1] > window[i]; place--) {
                sorted[place] = sorted[place - 1];
            }
            sorted[place] = window[i];
        }
    }
    return count;
}

/* Distances from the median grow outwards on both sides, so merging the sides sorts them. */
static double median_distance(const float sorted[HAMPEL_WINDOW], int count, double median)
{
    const double none = __builtin_inf();
    int below = (count - 1) / 2, above = below + 1;
    double down = median - (double)sorted[below];
    double up = above < count ? (double)sorted[above] - median : none;
    double previous = 0.0;
    for (int rank = 0;; rank++) {
        const bool downwards = down <= up;
        const double distance = downwards ? down : up;
        if (rank == count / 2) {
            return count % 2 ? distance : (previous + distance) * 0.5;
        }
        previous = distance;
        if (downwards) {
            down = --below >= 0 ? median - (double)sorted[below] : none;
        } else {
            up = ++above < count ? (double)sorted[above] - median : none;
        }
    }
}

float hampel_step(hampel_t *filter, float sample)
{
    for (int i = 1; i < HAMPEL_WINDOW; i++) {
        filter->window[i - 1] = filter->window[i];
    }
    filter->window[HAMPEL_WINDOW - 1] = sample;

    const float centre = filter->window[HAMPEL_REACH];
    if (!is_finite(centre)) {
        return NO_VALUE;
    }
    float sorted[HAMPEL_WINDOW];
    const int count = sort_values(filter->window, sorted);
    const double upper = (double)sorted[count / 2];
    const double median = count % 2 ? upper : ((double)sorted[count / 2 - 1] + upper) * 0.5;
    const double sigma = MAD_TO_SIGMA * median_distance(sorted, count, median);
    return __builtin_fabs((double)centre - median) > SIGMAS * sigma ? (float)median : centre;
}
