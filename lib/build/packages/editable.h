/* Editable Python installs, which only point to their source. */
#pragma once

/* Fails if one in the layer `upper` points to a folder that does not ship. */
int pb_editable_check(const char *upper);
