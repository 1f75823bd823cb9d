/* Sends a C pair's messages to the recording driver. */
void record_report(const char* kernel, const char* message);
#define PTXGEN_REPORT record_report
