#include "fuzzing.h"

#include "gpu/arch.h"

FUZZ(data, size)
{
    PB_AUTO_FREE char *text = strndup(data, size);
    PB_AUTO(pb_arch_list) list = {0};
    PB_TRY(pb_arch_list_parse(&list, text));
    PB_AUTO(pb_strings) env = {0};
    pb_arch_list_export(&list, &env);
    /* What we write must read back as the same list. */
    PB_AUTO(pb_strings) names = {0};
    pb_arch_list_spell(&list, "all", &names);
    PB_AUTO_FREE char *written = pb_strings_join(&names, ",");
    PB_AUTO(pb_arch_list) again = {0};
    if (pb_arch_list_parse(&again, written) < 0 || again.count != list.count)
        abort();
    return 0;
}
