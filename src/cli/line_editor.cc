#include "cli/line_editor.h"

#include <histedit.h>

#include <clocale>
#include <cstdlib>

#include "cli/signals.h"

namespace moulin::cli {

struct LineEditor::State {
  // The prompt goes with the other things that are not rows, to standard error.
  std::unique_ptr<EditLine, void (*)(EditLine*)> editor{el_init("moulin", stdin, stderr, stderr), el_end};
  std::unique_ptr<History, void (*)(History*)> past{history_init(), history_end};
  HistEvent event = {};
  std::string file;
  std::string prompt;
};

LineEditor::LineEditor() {
  constexpr int kMostEntries = 1000;
  // The editor reads characters by the locale, and statements are UTF-8.
  std::setlocale(LC_CTYPE, "C.UTF-8");
  state_ = std::make_unique<State>();
  history(state_->past.get(), &state_->event, H_SETSIZE, kMostEntries);
  history(state_->past.get(), &state_->event, H_SETUNIQUE, 1);
  if (const char* home = std::getenv("HOME")) {
    state_->file = std::string(home) + "/.moulin_history";
    history(state_->past.get(), &state_->event, H_LOAD, state_->file.c_str());
  }
  EditLine* editor = state_->editor.get();
  el_set(editor, EL_CLIENTDATA, state_.get());
  el_set(
      editor, EL_PROMPT, +[](EditLine* own) {
        State* state = nullptr;
        el_get(own, EL_CLIENTDATA, &state);
        return state->prompt.data();
      });
  el_set(editor, EL_EDITOR, "emacs");
  el_set(editor, EL_HIST, history, state_->past.get());
  el_set(editor, EL_SIGNAL, 1);
  el_set(editor, EL_BIND, "^R", "em-inc-search-prev", nullptr);
  el_set(editor, EL_BIND, "^W", "ed-delete-prev-word", nullptr);
  el_set(editor, EL_BIND, "\033[3~", "ed-delete-next-char", nullptr);
  el_source(editor, nullptr);
}

LineEditor::~LineEditor() = default;

LineEditor::Input LineEditor::Read(const std::string& prompt) {
  const SignalScope signals;
  state_->prompt = prompt;
  int length = 0;
  const char* line = el_gets(state_->editor.get(), &length);
  if (line == nullptr || length <= 0) return {.interrupted = Interrupted()};
  return {std::string(line, length)};
}

void LineEditor::Remember(const std::string& entry) {
  history(state_->past.get(), &state_->event, H_ENTER, entry.c_str());
  if (!state_->file.empty()) history(state_->past.get(), &state_->event, H_SAVE, state_->file.c_str());
}

}  // namespace moulin::cli
