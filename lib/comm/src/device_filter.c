#include "device_filter.h"

#include <stdlib.h>
#include <string.h>

bool comm_filter_selects(const char *filter, const char *name, long port)
{
    bool inverted = *filter == '^', exact = filter[inverted] == '=';
    for (const char *entry = filter + inverted + exact; *entry;
         entry += strcspn(entry, ","), entry += *entry == ',') {
        size_t length = strcspn(entry, ",:");
        if (length && strncmp(entry, name, length) == 0 && (!exact || !name[length]) &&
            (entry[length] != ':' || !port || strtol(entry + length + 1, NULL, 10) == port))
            return !inverted;
    }
    return inverted;
}
