/* Each type and reduction, and the narrow floats, against arithmetic that shares no code with them.
 */
#include "../kernels/formats.h"
#include "ranks.h"

#include <math.h>

typedef struct {
    int exponent_bits, mantissa_bits, bias;
    uint32_t largest;
} format;

static const format half = {5, 10, 15, 0x7bff}, brain = {8, 7, 127, 0x7f7f};
static const format e4m3fn = {4, 3, 7, 0x7e}, e4m3fnuz = {4, 3, 8, 0x7f};

static double decode(format form, uint32_t code)
{
    int exponent = (int)(code >> form.mantissa_bits & ((1U << form.exponent_bits) - 1));
    double mantissa =
        (code & ((1U << form.mantissa_bits) - 1)) + (exponent ? 1U << form.mantissa_bits : 0);
    double magnitude = ldexp(mantissa, MAX(exponent, 1) - form.bias - form.mantissa_bits);
    return code >> (form.exponent_bits + form.mantissa_bits) ? -magnitude : magnitude;
}

static uint32_t encode(const format *form, float value)
{
    return form == &half ? f16_from_float(value)
           : form == &brain
               ? bf16_from_float(value)
               : fp8_from_float(value, form == &e4m3fn ? PRIMUSCOMM_E4M3FN : PRIMUSCOMM_E4M3FNUZ);
}

TEST(every_value_and_every_midpoint_rounds_to_nearest_even)
{
    const format *all[] = {&half, &brain, &e4m3fn, &e4m3fnuz};
    for (size_t i = 0; i < COUNT(all); i++)
        for (uint32_t code = 0; code < all[i]->largest; code++) {
            float middle = (float)((decode(*all[i], code) + decode(*all[i], code + 1)) / 2);
            assert_int_equal(encode(all[i], (float)decode(*all[i], code)), code);
            assert_int_equal(encode(all[i], nextafterf(middle, 0)), code);
            assert_int_equal(encode(all[i], middle), code + code % 2);
            assert_int_equal(encode(all[i], nextafterf(middle, INFINITY)), code + 1);
            assert_true(all[i] != &half || f16_to_float(code | 0x8000) == -decode(half, code));
        }
    assert_int_equal(f16_from_float(-65520), 0xfc00);
    assert_true(isnan(f16_to_float(f16_from_float(NAN))) && isinf(f16_to_float(0x7c00)));
    assert_int_equal(encode(&e4m3fn, -1e9F), 0xfe);
    assert_int_equal(encode(&e4m3fnuz, -1e-9F), 0);
}

/* From -5 to 5, or from 0 to 10. */
static long small_value(primuscomm_type type, int32_t rank, size_t index)
{
    bool is_unsigned =
        type == PRIMUSCOMM_UINT8 || type == PRIMUSCOMM_UINT32 || type == PRIMUSCOMM_UINT64;
    return (long)(random_bits(rank, index) % 11) - (is_unsigned ? 0 : 5);
}

static void store(primuscomm_type type, char *to, double value)
{
    uint64_t bits = (uint64_t)(int64_t)value;
    if (type == PRIMUSCOMM_FLOAT32)
        memcpy(&bits, &(float){(float)value}, sizeof(float));
    else if (type == PRIMUSCOMM_FLOAT64)
        memcpy(&bits, &value, sizeof value);
    else if (type == PRIMUSCOMM_BFLOAT16 || type == PRIMUSCOMM_FLOAT16)
        bits = encode(type == PRIMUSCOMM_FLOAT16 ? &half : &brain, (float)value);
    memcpy(to, &bits, primuscomm_type_size(type));
}

static double expected_value(const member *self, primuscomm_type type, primuscomm_op op,
                             size_t index)
{
    double value = (double)small_value(type, 0, index);
    for (int32_t rank = 1; rank < self->size; rank++) {
        double next = (double)small_value(type, rank, index);
        value = op == PRIMUSCOMM_PRODUCT ? value * next
                : op == PRIMUSCOMM_MIN   ? fmin(value, next)
                : op == PRIMUSCOMM_MAX   ? fmax(value, next)
                                         : value + next;
    }
    return op == PRIMUSCOMM_AVERAGE ? value / self->size : value;
}

static void reduce_each_type(member *self)
{
    size_t count = strcmp(primuscomm_device_name(self->queue.device), "CPU") == 0 ? 4099 : 67;
    for (primuscomm_type type = 0; primuscomm_type_size(type); type++)
        for (primuscomm_op op = 0; op <= PRIMUSCOMM_AVERAGE; op++) {
            size_t size = primuscomm_type_size(type);
            char *data = zeros(count * size), *expected = zeros(count * size);
            for (size_t i = 0; i < count; i++) {
                store(type, data + i * size, (double)small_value(type, self->rank, i));
                store(type, expected + i * size, expected_value(self, type, op, i));
            }
            data = on_device(self, data, count * size);
            EXPECT_OK(primuscomm_allreduce(self->group, data, data, count, type, op, &self->queue));
            EXPECT(memcmp(on_host(self, data, count * size), expected, count * size) == 0);
        }
    for (primuscomm_op op = PRIMUSCOMM_MIN; op <= PRIMUSCOMM_MAX; op++) {
        float *pair =
            on_device(self, (float[]){self->rank == 0 ? NAN : 1, self->rank == 1 ? NAN : 1},
                      2 * sizeof *pair);
        EXPECT_OK(
            primuscomm_allreduce(self->group, pair, pair, 2, PRIMUSCOMM_FLOAT32, op, &self->queue));
        pair = on_host(self, pair, 2 * sizeof *pair);
        EXPECT(isnan(pair[0]) && isnan(pair[1]));
    }
}

TEST(each_type_takes_each_reduction)
{
    print_message("with %s\n", primuscomm_cpu_isa());
    run_ranks((cluster){2}, reduce_each_type);
    run_ranks((cluster){3}, reduce_each_type);
}

TEST(each_type_takes_each_reduction_on_a_gpu)
{
    run_ranks((cluster){3, 1, true}, reduce_each_type);
}

static void cast_and_compare(const member *self, primuscomm_device *host,
                             primuscomm_fp8_shape shape)
{
    size_t count = (size_t)shape.tokens * shape.hidden, per_token = (shape.hidden + 127) / 128;
    size_t scale_bytes = shape.tokens * per_token * sizeof(float);
    primuscomm_bf16 *tokens = zeros(count * sizeof *tokens);
    for (size_t i = shape.hidden; i < count; i++)
        tokens[i] = bf16_from_float(
            ldexpf((float)(random_bits(i, 0) % 2001) - 1000, (int)(i / 128 % 9) * 3 - 20));
    uint8_t *values = zeros(count), *gpu_values = on_device(self, NULL, count);
    float *scales = zeros(scale_bytes), *gpu_scales = on_device(self, NULL, scale_bytes);
    EXPECT_OK(primuscomm_ep_cast_fp8(host, &shape, tokens, values, scales, NULL));
    EXPECT_OK(primuscomm_ep_cast_fp8(self->queue.device, &shape,
                                     on_device(self, tokens, count * sizeof *tokens), gpu_values,
                                     gpu_scales, NULL));
    EXPECT_OK(primuscomm_synchronize(self->queue.device, NULL));
    EXPECT(memcmp(values, on_host(self, gpu_values, count), count) == 0);
    EXPECT(memcmp(scales, on_host(self, gpu_scales, scale_bytes), scale_bytes) == 0);
    for (size_t i = 0; i < count; i++) {
        double scale = scales[i / shape.hidden * per_token + i % shape.hidden / 128],
               wanted = bf16_to_float(tokens[i]);
        EXPECT(fabs(decode(shape.format ? e4m3fnuz : e4m3fn, values[i]) * scale - wanted) <=
               fabs(wanted) / 16 + scale / 1024);
        EXPECT(!shape.round_scale || frexp(scale, &(int){0}) == 0.5);
    }
}

static void cast_each_shape(member *self)
{
    primuscomm_device *host;
    EXPECT_OK(primuscomm_device_open(PRIMUSCOMM_CPU, 0, &host));
    const int32_t hidden_sizes[] = {1, 128, 136, 301, 1024};
    for (size_t i = 0; i < 4 * COUNT(hidden_sizes); i++)
        cast_and_compare(
            self, host,
            (primuscomm_fp8_shape){7, hidden_sizes[i / 4], i % 2, (int32_t)(i / 2 % 2)});
}

TEST(the_fp8_kernel_matches_the_reference_and_keeps_the_values)
{
    run_ranks((cluster){1, 1, true}, cast_each_shape);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_value_and_every_midpoint_rounds_to_nearest_even),
        cmocka_unit_test(each_type_takes_each_reduction),
        cmocka_unit_test(each_type_takes_each_reduction_on_a_gpu),
        cmocka_unit_test(the_fp8_kernel_matches_the_reference_and_keeps_the_values),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
