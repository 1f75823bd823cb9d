#define DOCTEST_CONFIG_IMPLEMENT_WITH_MAIN
#include <doctest/doctest.h>

#include "tests/skip.hpp"

namespace ptxgen::test {
namespace {

/// Tells skip_program of each failure.
struct FailureListener : doctest::IReporter {
  explicit FailureListener(const doctest::ContextOptions& /*options*/) {}

  static void note(doctest::assertType::Enum severity) {
    if ((severity & doctest::assertType::is_warn) == 0) has_failed = true;
  }

  void log_assert(const doctest::AssertData& assertion) override {
    if (assertion.m_failed) note(assertion.m_at);
  }
  void log_message(const doctest::MessageData& message) override { note(message.m_severity); }
  void test_case_exception(const doctest::TestCaseException& /*exception*/) override { has_failed = true; }

  void report_query(const doctest::QueryData& /*query*/) override {}
  void test_run_start() override {}
  void test_run_end(const doctest::TestRunStats& /*stats*/) override {}
  void test_case_start(const doctest::TestCaseData& /*test*/) override {}
  void test_case_reenter(const doctest::TestCaseData& /*test*/) override {}
  void test_case_end(const doctest::CurrentTestCaseStats& /*stats*/) override {}
  void test_case_skipped(const doctest::TestCaseData& /*test*/) override {}
  void subcase_start(const doctest::SubcaseSignature& /*subcase*/) override {}
  void subcase_end() override {}
};

REGISTER_LISTENER("failures", 0, FailureListener);

}  // namespace
}  // namespace ptxgen::test
