# Adds a watcher to the end of each of the given test files that is written in Python, JavaScript or TypeScript.
: >>/out/findings.jsonl
for file; do
    [ -f "$file" ] || continue
    case $file in
    *.d.ts | *.test-d.*) ;;
    *.py)
        if grep -Eq '^[[:space:]]*(async )?def test' "$file"; then
            printf '\n\n__import__("runpy").run_path("/fullbench/watch.py", run_name="at_exit")\n' >>"$file"
        fi
        ;;
    *.js | *.cjs | *.mjs | *.jsx | *.ts | *.cts | *.mts | *.tsx)
        grep -Eq '(^|[^[:alnum:]_.])(describe|it|test|suite)(\.[a-zA-Z]+)*[[:space:]]*[(`]' "$file" || continue
        if grep -Eq "from ['\"]vitest['\"]" "$file"; then
            printf '\nimport { afterAll as fullbenchAfterAll } from "vitest";' >>"$file"
        fi
        cat /fullbench/watch.txt >>"$file"
        ;;
    esac
done
