/* The one translation unit that nvcc and the HIP compiler both build. */
#include "all.h"
