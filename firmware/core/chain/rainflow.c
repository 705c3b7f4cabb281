#include "rainflow.h"

#include "miner.h"

int16_t rainflow_level(float value)
{
    if (!is_finite(value)) {
        return RAINFLOW_NO_LEVEL;
    }
    const float steps = (value - CHAIN_LOW) * CHAIN_STEPS_PER_UNIT + 0.5f;
    if (magnitude(steps) >= (float)RAINFLOW_MAX_LEVEL) {
        return steps < 0.0f ? -RAINFLOW_MAX_LEVEL : RAINFLOW_MAX_LEVEL;
    }
    const int32_t truncated = (int32_t)steps;
    return (int16_t)(truncated - ((float)truncated > steps));
}

static inline uint32_t distance(int32_t a, int32_t b) { return (uint32_t)(a > b ? a - b : b - a); }

static inline float count_cycle(rainflow_t *rainflow, int32_t from, int32_t to)
{
    const uint32_t range = distance(from, to);
    const uint32_t row = range <= CHAIN_BINS ? range - 1u : CHAIN_BINS;
    const uint32_t twice_mean = from + to > 0 ? (uint32_t)(from + to) : 0u;
    const uint32_t column = twice_mean * CHAIN_MEAN_BINS / (2u * CHAIN_BINS);
    uint32_t *cell = &rainflow->matrix[row][column < CHAIN_MEAN_BINS ? column : CHAIN_MEAN_BINS - 1];
    *cell += *cell != UINT32_MAX;
    return miner_damage(range);
}

/* Only values far outside the bins can fill the residue. Its smallest ranges are at its ends, so
 * two go from the end with the smaller, counted as one cycle of the larger of the two. */
static float make_room(rainflow_t *rainflow)
{
    int16_t *const first = rainflow->residue, *const last = first + RAINFLOW_RESIDUE - 1;
    rainflow->depth -= 2u;
    if (distance(last[-2], last[-1]) <= distance(first[1], first[2])) {
        return count_cycle(rainflow, last[-2], last[-1]);
    }
    const float damage = count_cycle(rainflow, first[1], first[2]);
    for (uint32_t i = 0; i < RAINFLOW_RESIDUE - 2; i++) {
        first[i] = first[i + 2u];
    }
    return damage;
}

float rainflow_add(rainflow_t *rainflow, int16_t level)
{
    int16_t *const points = rainflow->residue;
    uint32_t depth = rainflow->depth;
    float damage = 0.0f;

    if (level == RAINFLOW_NO_LEVEL || (depth > 0u && level == points[depth - 1u])) {
        return damage;
    }
    if (depth > 1u && (level > points[depth - 1u]) == (points[depth - 1u] > points[depth - 2u])) {
        depth--; /* the last point was no turning point */
    }
    for (; depth > 2u; depth -= 2u) {
        const int32_t before = points[depth - 3u], from = points[depth - 2u], to = points[depth - 1u];
        const uint32_t range = distance(from, to);
        if (range > distance(to, level) || range > distance(before, from)) {
            break;
        }
        damage += count_cycle(rainflow, from, to);
    }
    points[depth] = level;
    rainflow->depth = depth + 1u;
    return rainflow->depth == RAINFLOW_RESIDUE ? damage + make_room(rainflow) : damage;
}
