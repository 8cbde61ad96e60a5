//! Prints the JSON Schema of the data that `report` embeds, for `npm run generate`.

fn main() -> serde_json::Result<()> {
    serde_json::to_writer(std::io::stdout(), &metrics_cli::page_schema())
}
