// State that exists once per process: it is shared by the executable and all shared libraries, whatever their symbol
// visibility, and is never destroyed, so that static destructors can use it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <new>

#include "tensor/core/config.hpp"

#if defined(__ELF__) && defined(__LP64__)
#define TENSOR_ELF_MODULES 1
#if defined(__PIC__) && !defined(__PIE__)
#include <dlfcn.h>
#endif
#endif

namespace tensor::detail {

struct ProcessStateEntry {
  const char* name;
  std::size_t byte_count;
  void* object;
  ProcessStateEntry* next;
};

struct ProcessStateList {
  ProcessStateEntry* head;
};

/// This module's pointer to the list. The dynamic linker cannot merge such variables, because an executable does not
/// export its symbols to the libraries that it loads. Each module therefore publishes the address in an ELF note.
__attribute__((visibility("hidden"), used)) inline ProcessStateList* module_state_list
#ifdef TENSOR_ELF_MODULES
    asm("tensor_module_state_list")
#endif
    = nullptr;

#ifdef TENSOR_ELF_MODULES
// The needed parts of <link.h>, which would define some 3,000 macros in the user's file.
struct ElfSegment {
  std::uint32_t type, flags;
  std::uint64_t file_offset, address, physical_address, file_size, memory_size, alignment;
};
struct ElfModule {
  std::uintptr_t base;
  const char* path;
  const ElfSegment* segments;
  std::uint16_t segment_count;
};
int iterate_elf_modules(int (*callback)(ElfModule*, std::size_t, void*), void* argument) asm("dl_iterate_phdr");
#endif

inline namespace TENSOR_ISA {

/// Bypasses `operator new`, which the user may have replaced with an allocator that ends before the process does.
inline void* allocate_permanent(std::size_t byte_count) {
  void* const memory = std::aligned_alloc(64, (byte_count + 63) / 64 * 64);
  if (memory == nullptr) throw std::bad_alloc();
  return memory;
}

#ifdef TENSOR_ELF_MODULES
/// Returns the `module_state_list` of `module`, or null if it does not use the library.
inline ProcessStateList** find_module_state_list(const ElfModule& module) {
  constexpr std::uint32_t kNoteSegment = 4;
  struct Note {
    std::uint32_t name_size, payload_size, type;
    char name[8];
    std::int32_t relative_address;
  };
  for (const ElfSegment* segment = module.segments; segment != module.segments + module.segment_count; ++segment) {
    if (segment->type != kNoteSegment || segment->alignment != 4) continue;
    const std::uintptr_t end = module.base + segment->address + segment->memory_size;
    for (std::uintptr_t address = module.base + segment->address; address + sizeof(Note) <= end;) {
      const auto* const note = reinterpret_cast<const Note*>(address);
      if (note->name_size == sizeof "tensor" && note->type == 1 && std::strcmp(note->name, "tensor") == 0) {
        return reinterpret_cast<ProcessStateList**>(address + offsetof(Note, relative_address) +
                                                    static_cast<std::uintptr_t>(note->relative_address));
      }
      address += offsetof(Note, name) + (note->name_size + 3) / 4 * 4 + (note->payload_size + 3) / 4 * 4;
    }
  }
  return nullptr;
}
#endif

__attribute__((visibility("hidden"))) TENSOR_COLD ProcessStateList& get_process_state_list() {
  ProcessStateList* list = __atomic_load_n(&module_state_list, __ATOMIC_ACQUIRE);
  if (list != nullptr) return *list;
  struct Search {
    ProcessStateList* existing;
    ProcessStateList** first_slot;
  } search{nullptr, nullptr};
#ifdef TENSOR_ELF_MODULES
  asm(".pushsection .note.tensor, \"a?\", %note\n"
      ".balign 4\n.long 7, 4, 1\n.asciz \"tensor\"\n.balign 4\n.long tensor_module_state_list - .\n"
      ".popsection");
  iterate_elf_modules(
      [](ElfModule* module, std::size_t /*size*/, void* argument) {
        auto& [existing, first_slot] = *static_cast<Search*>(argument);
        if (ProcessStateList** const slot = find_module_state_list(*module)) {
          if (first_slot == nullptr) first_slot = slot;
          existing = __atomic_load_n(slot, __ATOMIC_ACQUIRE);
        }
        return existing != nullptr ? 1 : 0;
      },
      &search);
#if defined(__PIC__) && !defined(__PIE__)
  // The state will hold pointers to this library's functions, so dlclose must not unload it.
  if (Dl_info library; dladdr(&module_state_list, &library) != 0)
    dlopen(library.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
#endif
#endif
  list = search.existing;
  if (list == nullptr) {
    // Modules that initialize concurrently agree through the slot of the first one.
    auto* const created = new (allocate_permanent(sizeof(ProcessStateList))) ProcessStateList{};
    if (__atomic_compare_exchange_n(search.first_slot != nullptr ? search.first_slot : &module_state_list, &list,
                                    created, false, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE))
      list = created;
    else
      std::free(created);
  }
  __atomic_store_n(&module_state_list, list, __ATOMIC_RELEASE);
  return *list;
}

/// Returns the object with this name and size, which `construct` creates if there is none. It takes no lock, so a fork
/// cannot leave one held. Racing threads may each construct an object, of which all but one stay unused.
TENSOR_COLD void* find_or_create_process_state(const char* name, std::size_t byte_count, void (*construct)(void*)) {
  ProcessStateEntry* created = nullptr;
  for (ProcessStateEntry** link = &get_process_state_list().head;; link = &(*link)->next) {
    ProcessStateEntry* entry = __atomic_load_n(link, __ATOMIC_ACQUIRE);
    if (entry == nullptr) {
      if (created == nullptr) {
        created = new (allocate_permanent(sizeof(ProcessStateEntry)))
            ProcessStateEntry{name, byte_count, allocate_permanent(byte_count), nullptr};
        construct(created->object);
      }
      if (__atomic_compare_exchange_n(link, &entry, created, false, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE))
        return created->object;
    }
    if (entry->byte_count == byte_count && std::strcmp(entry->name, name) == 0) return entry->object;
  }
}

template <class T>
inline constinit void* process_state_cache = nullptr;

/// Returns the process's one T, which is identified by `T::kStateName` and value-initialized on first use.
template <class T>
T& get_process_state() {
  void* object = __atomic_load_n(&process_state_cache<T>, __ATOMIC_ACQUIRE);
  if (__builtin_expect(object == nullptr, 0)) {
    object = find_or_create_process_state(T::kStateName, sizeof(T), [](void* memory) { new (memory) T(); });
    __atomic_store_n(&process_state_cache<T>, object, __ATOMIC_RELEASE);
  }
  return *static_cast<T*>(object);
}

}  // namespace TENSOR_ISA
}  // namespace tensor::detail

#undef TENSOR_ELF_MODULES
