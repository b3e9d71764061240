# For Atlantis's server-side config. Put tfhist on the server's PATH, and set TFHIST_DB to a file on its data volume.
# A risk fails the plan, and Atlantis posts the risks as its comment.
repos:
  - id: /.*/
    workflow: tfhist
workflows:
  tfhist:
    plan:
      steps:
        - init
        - plan
        - show
        - run: tfhist investigate . --quiet --since 14d > /dev/null
        - run: tfhist check "$SHOWFILE" --commit "$HEAD_COMMIT"
