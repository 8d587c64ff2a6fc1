/* Sizes and ages as people type them. */
#include "flags.h"

#include <ctype.h>

/* As in registries' limits, G and GB are powers of 1000, and GiB is a power of 1024. */
int pb_parse_size(const char *text, int64_t *bytes)
{
    char *unit;
    double amount = strtod(text, &unit);
    unit += strspn(unit, " ");
    const char *prefixes = "KMGT",
               *prefix = *unit ? strchr(prefixes, toupper((unsigned char)*unit)) : NULL;
    unit += prefix != NULL;
    bool binary = prefix && tolower((unsigned char)*unit) == 'i';
    for (const char *each = prefixes; prefix && each <= prefix; each++)
        amount *= binary ? 1024 : 1000;
    if (!isdigit((unsigned char)*text) || (unit[binary] && strcasecmp(unit + binary, "b") != 0) ||
        !(amount < 1e18))
        return pb_fail_usage("expected a size such as 500M or 10G, but found \"%s\"", text);
    *bytes = (int64_t)amount;
    return 0;
}

int pb_parse_age(const char *value, int64_t *age)
{
    static const int64_t seconds[] = {1, 60, 3600, 86400, 604800};
    const char *units = "smhdw", *unit = value + strspn(value, PB_DIGITS);
    const char *found = strlen(unit) == 1 ? strchr(units, tolower((unsigned char)*unit)) : NULL;
    if (!found || unit == value || unit - value > 9)
        return pb_fail_usage("--max-age takes a number with s, m, h, d or w, as in 30d");
    *age = strtoll(value, NULL, 10) * seconds[found - units];
    return 0;
}
