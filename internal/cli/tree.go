package cli

import "github.com/spf13/cobra"

// Tree returns all commands with their flags and examples, for the manual. They are not for running.
func Tree() *cobra.Command { return newApp(Streams{}).root }
