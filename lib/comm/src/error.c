#include "error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static _Thread_local char last_error[ERROR_CAPACITY];

void primuscomm_set_error(const char *format, ...)
{
    char message[ERROR_CAPACITY];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    memcpy(last_error, message, strlen(message) + 1);
}

const char *primuscomm_last_error(void)
{
    return last_error;
}

const char *primuscomm_version(void)
{
    return PRIMUSCOMM_VERSION;
}
