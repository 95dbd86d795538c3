/-
Reports what a compiled block proves, as a last line of JSON.

The block is never imported, since that would load its notation, its delaborators and its cached lists of
axioms. Only its declarations are taken, and the kernel adds them to the libraries that it names.
-/
module

import Lean.Replay
import Lean.PrettyPrinter
import Lean.Util.CollectAxioms
open Lean

def isWritten (env : Environment) (own : Std.HashMap Name ConstantInfo) (name : Name) : Bool :=
  let shown := privateToUserName name
  let isDerived := match name with
    | .str parent last =>
      (own.contains parent || env.contains parent) &&
        (["inj", "injEq", "sizeOf_spec", "eq_def", "eq_unfold", "congr_simp", "induct", "induct_unfolding",
          "fun_cases", "fun_cases_unfolding", "ofNat_ctorIdx", "brecOn"].contains last ||
         (last == "eq" && parent.components.getLast? == some `brecOn))
    | _ => false
  !shown.isInternalDetail && !isDerived

def isField (own : Std.HashMap Name ConstantInfo) (info : TheoremVal) : Bool :=
  let rec body : Expr → Expr
    | .lam _ _ inner _ => body inner
    | other => other
  own.contains info.name.getPrefix && (body info.value).isProj

def names (all : Array Name) : Json := toJson (all.map fun name => (privateToUserName name).toString)

def report (own : Std.HashMap Name ConstantInfo) (order : Array Name) : MetaM Json := do
  let mut theorems : Array Json := #[]
  let mut count : Nat := 0
  let mut all : NameSet := {}
  for name in order do
    let some info := own[name]? | continue
    if info.isUnsafe || info.isPartial then continue
    let axioms ← collectAxioms name
    all := axioms.foldl (·.insert ·) all
    let .thmInfo proved := info | continue
    if !isWritten (← getEnv) own name || isField own proved then continue
    count := count + 1
    if count > 20 then continue
    let statement := (← Meta.ppExpr info.type).pretty 100000
    theorems := theorems.push <| Json.mkObj [
      ("name", toJson (privateToUserName name).toString),
      ("statement", toJson (String.ofList (statement.toList.take 1000))),
      ("axioms", toJson (axioms.map toString)),
      ("own", names (info.type.getUsedConstants.filter own.contains))]
  return Json.mkObj [
    ("theorems", Json.arr theorems), ("count", toJson count), ("axioms", toJson (all.toArray.map toString))]

public unsafe def main (files : List String) : IO Unit := do
  initSearchPath (← findSysroot)
  enableInitializersExecution
  IO.println "auditing"
  (← IO.getStdout).flush
  let parts ← readModuleDataParts (files.toArray.map System.FilePath.mk)
  let some (block, _) := parts.back? | throw (IO.userError "no module")
  -- With Init always present, a block cannot have a `False` or a `propext` of its own.
  let imports : Array Import := #[{ module := `Init }] ++ block.imports.map fun i => { module := i.module }
  let libraries ← importModules imports {} (loadExts := true)
  let mut own : Std.HashMap Name ConstantInfo := {}
  for info in block.constants do
    -- The replay skips these, and a name that it skips must not hide a library's.
    if !info.isUnsafe && !info.isPartial then own := own.insert info.name info
  let env ← libraries.replay own
  let options : Options := (({} : Options).setBool `pp.fullNames true).setBool `pp.funBinderTypes true
  let context : Core.Context := { fileName := "", fileMap := default, options, maxHeartbeats := 0 }
  let (found, _) ← (report own (block.constants.map (·.name))).run'.toIO context { env }
  IO.println found.compress
