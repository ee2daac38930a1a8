package runner

import (
	"fmt"
	"strings"

	"github.com/colab-exec/colab-exec/internal/settings"
	"github.com/colab-exec/colab-exec/internal/supervisor"
)

// advice returns what the caller of an ended job would otherwise need another call to find out.
func (r *Runner) advice(j *Job, s supervisor.Snapshot) (notes []string) {
	if j.lasting && s.CellsBegun > 0 {
		if r.hadKernel.Swap(true) && s.NewKernel {
			notes = append(notes, "The kernel is new: variables from earlier calls are gone.")
		} else if s.Installed && !s.NewKernel {
			notes = append(notes, "A package that the kernel had already imported keeps its old version until you restart it, or pass fresh.")
		}
	}
	if s.Failure == nil {
		return notes
	}
	switch name := s.Failure.Name; {
	case name == "ModuleNotFoundError":
		notes = append(notes, "`packages` installs a library, and `project_dir` sends your own modules.")
	case name == "FileNotFoundError" && s.Folder != "":
		notes = append(notes, fmt.Sprintf("The code ran in %s. Uploads and inputs from Drive start one folder up.", s.Folder))
	case name == "SecretNotFoundError":
		notes = append(notes, fmt.Sprintf("Secrets are not Colab's own: the user names them in %sSECRETS or %[1]sSECRETS_FILE.", settings.Prefix))
	case name == "AttributeError" && strings.Contains(s.Stderr.Head+s.Stderr.Tail, "google/colab/"):
		notes = append(notes, "google.colab needs a kernel, which a script gets if it imports google.colab itself.")
	}
	return notes
}
