/* Checks editable Python installs, which hold only a pointer to their source. */
#pragma once

/* Fails if an editable install in the layer `upper` points to a folder that does not ship. */
int pb_editable_check(const char *upper);
