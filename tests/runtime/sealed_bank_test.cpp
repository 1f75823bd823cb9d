// That neither the public bank nor the runtime's own can be copied, forged or written. Compiling is the test.
#include <cstdint>
#include <span>
#include <type_traits>

#include "ptxgen.hpp"
#include "runtime/bank.hpp"

namespace ptxgen::test {
namespace {

/// Stands for whatever a forger might pass, other than a bank.
template <class Target>
struct Anything {
  template <class T>
    requires(!std::is_same_v<std::remove_cvref_t<T>, Target>)
  operator T() const;
};

template <class T>
concept Copyable = std::is_copy_constructible_v<T> || std::is_copy_assignable_v<T>;

template <class T, class Any = Anything<T>>
concept Forgeable = std::is_aggregate_v<T> || std::is_trivially_copyable_v<T> || std::is_default_constructible_v<T> ||
                    std::is_constructible_v<T, Any> || std::is_constructible_v<T, Any, Any> ||
                    std::is_constructible_v<T, Any, Any, Any> || std::is_constructible_v<T, Any, Any, Any, Any> ||
                    std::is_assignable_v<T&, Any>;

template <class T>
concept Convertible = std::is_constructible_v<std::uint64_t, T&> || std::is_constructible_v<const void*, T&> ||
                      std::is_constructible_v<std::span<const std::byte>, T&>;

/// Members cannot be listed, so these are the names by which handles and buffers usually give way.
template <class T>
concept Open =
    requires(T bank) { *bank; } || requires(T bank) { bank[0]; } || requires { &T::operator->; } ||
    requires { &T::get; } || requires { &T::release; } || requires { &T::reset; } || requires { &T::data; } ||
    requires { &T::address; } || requires { &T::handle; } || requires { &T::handle_; } || requires { &T::planes; } ||
    requires { &T::memory_; } || requires { &T::write; } || requires { &T::upload; };

template <class T>
concept Sealed = !Copyable<T> && !Forgeable<T> && !Convertible<T> && !Open<T>;

static_assert(Sealed<Bank>);
static_assert(Sealed<runtime::Bank>);
static_assert(std::is_nothrow_move_constructible_v<Bank> && std::is_nothrow_move_assignable_v<Bank>);

// What a bank tells of itself cannot be changed, and has no room for an address.
static_assert(std::is_same_v<decltype(std::declval<runtime::Bank&>().geometry()), const model::BankGeometry&>);
static_assert(std::is_same_v<decltype(std::declval<Bank&>().describe()), ptxgen_bank_info>);
static_assert(sizeof(ptxgen_bank_info) == sizeof(ptxgen_bank_info::struct_size) + sizeof(ptxgen_bank_info::geometry) +
                                              sizeof(ptxgen_bank_info::bytes) + sizeof(ptxgen_bank_info::fingerprint));

// Each test does find its fault in a type that has it.
static_assert(Copyable<Bundle> && Forgeable<Bundle> && Open<Bundle> && Convertible<void*>);

}  // namespace
}  // namespace ptxgen::test
