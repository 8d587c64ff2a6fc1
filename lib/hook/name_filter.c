#include "hook/name_filter.h"

bool pb_name_filter_takes(const char *filter, const char *name, long port)
{
    bool excludes = *filter == '^', exact = filter[excludes] == '=';
    PB_AUTO(pb_strings) entries = pb_split(filter + excludes + exact, ",");
    PB_EACH (entry, entries) {
        char *wanted_port = *entry;
        const char *rest = pb_after(name, strsep(&wanted_port, ":"));
        if (rest && !(exact && *rest) &&
            (!port || !wanted_port || strtol(wanted_port, NULL, 10) == port))
            return !excludes;
    }
    return excludes;
}
