package cli

import (
	"fmt"
	"runtime"

	"github.com/spf13/cobra"

	"github.com/klamm-io/klamm/internal/version"
)

type versionReport struct {
	Version  string `json:"version"`
	Go       string `json:"go"`
	Platform string `json:"platform"`
}

func newVersionCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "version",
		Short: "Print the version of this binary",
		Example: `  klamm version
  klamm version --json`,
		Args: noArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			report := versionReport{
				Version:  version.String(),
				Go:       runtime.Version(),
				Platform: runtime.GOOS + "/" + runtime.GOARCH,
			}
			if asJSON {
				return writeJSON(cmd.OutOrStdout(), report)
			}
			_, err := fmt.Fprintf(cmd.OutOrStdout(), "klamm %s (%s, %s)\n", report.Version, report.Go, report.Platform)
			return err
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}
