-- Shimmer in Neovim 0.11 or later. Copy this to ~/.config/nvim/plugin/shimmer.lua.

vim.filetype.add({ extension = { shm = "shimmer", shimmer = "shimmer" } })

vim.lsp.config("shimmer", {
  cmd = { "shimmer", "lsp" },
  filetypes = { "shimmer" },
  root_markers = { ".git" },
  init_options = { style = "glyphs" },
  on_attach = function(client, buffer)
    vim.bo[buffer].commentstring = "// %s"
    vim.bo[buffer].expandtab = true
    vim.bo[buffer].shiftwidth = 4
    vim.bo[buffer].completeopt = "menuone,noselect,popup"
    vim.lsp.completion.enable(true, client.id, buffer, { autotrigger = true })
    vim.lsp.inlay_hint.enable(true, { bufnr = buffer })
  end,
})
vim.lsp.enable("shimmer")
