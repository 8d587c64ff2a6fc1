#include "testing.h"

#include "gpu/arch.h"

static char *spelled(const char *text, const char *spelling)
{
    PB_AUTO(pb_arch_list) list = {0};
    PB_AUTO(pb_strings) names = {0};
    assert_ok(pb_arch_list_parse(&list, text));
    assert_true(pb_arch_list_spell(&list, spelling, &names));
    return pb_strings_join(&names, " ");
}

static int parse(const char *text)
{
    PB_AUTO(pb_arch_list) list = {0};
    return pb_arch_list_parse(&list, text);
}

TEST(any_separator_and_case_gives_one_list)
{
    assert_made(spelled(" GFX942;gfx950,\tgfx942\r\n", "all"), "gfx942 gfx950");
    assert_made(spelled("9.0 sm90 90-real SM_90+ptx", "all"), "sm_90+PTX");
    assert_made(spelled("gfx90a:xnack+:sramecc-", "all"), "gfx90a:sramecc-:xnack+");
    assert_made(spelled("Ampere", "all"), "sm_80 sm_86+PTX");
}

TEST(pytorchs_names_for_families_mean_what_they_mean_there)
{
    assert_made(spelled("Blackwell", "cuda"), "10.0 10.3 12.0 12.1+PTX");
    assert_made(spelled("Blackwell+Tegra;Ampere+Tegra", "cuda"), "11.0 8.7");
    assert_made(spelled("Rubin 10.7a", "cuda"), "10.7+PTX 10.7a");
    assert_made(spelled("Pascal Kepler+Tesla", "cuda"), "6.0 6.1+PTX 3.7");
    assert_fails(parse("Blackwel"), "did you mean blackwell?");
}

TEST(each_tool_gets_its_own_spelling)
{
    const char *mixed = "gfx942 8.0 9.0a sm_100f 12.1+PTX pvc";
    assert_made(spelled(mixed, "rocm"), "gfx942");
    assert_made(spelled(mixed, "cuda"), "8.0 9.0a 10.0 12.1+PTX");
    assert_made(spelled(mixed, "cudaarchs"), "80-real 90a-real 100f-real 121");
    assert_made(spelled(mixed, "sm"), "sm_80 sm_90a sm_100f sm_121");
    assert_made(spelled(mixed, "xpu"), "pvc");
}

TEST(a_vendor_without_archs_gets_no_variable)
{
    PB_AUTO(pb_arch_list) list = {0};
    PB_AUTO(pb_strings) env = {0};
    assert_ok(pb_arch_list_parse(&list, "gfx942 gfx950"));
    pb_arch_list_export(&list, &env);
    assert_string_equal(pb_env_get(&env, "PYTORCH_ROCM_ARCH"), "gfx942;gfx950");
    assert_string_equal(pb_env_get(&env, "HCC_AMDGPU_TARGET"), "gfx942,gfx950");
    assert_null(pb_env_get(&env, "TORCH_CUDA_ARCH_LIST"));
    assert_null(pb_env_get(&env, "TORCH_XPU_ARCH_LIST"));
}

TEST(what_a_compiler_would_refuse_is_refused)
{
    assert_fails(parse("gfx94x"), "did you mean gfx942?");
    assert_fails(parse("gfx90a gfx90a:xnack+"), "cannot be combined with");
    assert_fails(parse("gfx90a:xnack"), "with a sign");
    assert_fails(parse("sm_80a"), "starts at sm_90");
    assert_fails(parse("sm_90f"), "starts at sm_100");
    assert_fails(parse("12.10"), "one digit after the dot");
    assert_fails(parse("native"), "unknown GPU arch");
}

TEST(whatever_is_accepted_reads_back_the_same)
{
    static const char *const pieces[] = {"gfx", "sm_", "90", "942", "10", ".",      "0",   "a",
                                         "f",   ":",   "+",  "-",   ",",  "xnack+", "+PTX"};
    uint64_t seed = 2;
    int accepted = 0;
    for (int round = 0; round < 5000; round++) {
        PB_AUTO(pb_buffer) text = {0};
        for (int i = 1 + (int)(next_random(&seed) % 4); i--;)
            pb_buffer_printf(&text, "%s", pieces[next_random(&seed) % PB_COUNT(pieces)]);
        if (parse(text.data) < 0)
            continue;
        accepted++;
        PB_AUTO_FREE char *normal = spelled(text.data, "all");
        assert_made(spelled(normal, "all"), normal);
    }
    assert_true(accepted > 100);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_separator_and_case_gives_one_list),
        cmocka_unit_test(pytorchs_names_for_families_mean_what_they_mean_there),
        cmocka_unit_test(each_tool_gets_its_own_spelling),
        cmocka_unit_test(a_vendor_without_archs_gets_no_variable),
        cmocka_unit_test(what_a_compiler_would_refuse_is_refused),
        cmocka_unit_test(whatever_is_accepted_reads_back_the_same),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
